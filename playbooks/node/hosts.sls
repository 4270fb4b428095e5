{% from 'node/map.jinja' import node %}
{% from 'node/peers.jinja' import entries %}

include:
  - node.backups

node-hosts-file:
  host.managed:
    - name: {{ node.hosts_file | json }}
    - backup_dir: {{ (node.backup_dir ~ '/hosts') | json }}
    - entries:
{%- for address, names in entries %}
        {{ address | json }}: {{ names | json }}
{%- endfor %}
    - require:
      - file: node-hosts-backups
