{% from 'node/map.jinja' import node %}
{% set ca = '/etc/kubernetes/pki/etcd/ca.crt' %}

include:
  - node.hosts

{% if node.etcd is none and not salt['file.file_exists'](ca) %}
node-etcd-member:
  test.succeed_without_changes:
    - comment: not checked, as this host has no {{ ca }}
{% elif node.etcd is not false %}
node-etcd-member:
  etcd.is_member:
    - hosts_file: {{ node.hosts_file | json }}
  {%- for key, value in (node.etcd if node.etcd is mapping else {}).items() %}
    - {{ key }}: {{ value | json }}
  {%- endfor %}
    - require:
      - host: node-hosts-file
{% endif %}
