backup:
  file.copy:
    - name: /var/lib/backups/hosts
    - source: /etc/hosts

/etc/hosts:
  file.append:
    - text: {{ grains['fqdn_ip4'][0] }} {{ grains['id'] }}
