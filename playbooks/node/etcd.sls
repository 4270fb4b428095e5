{% from 'node/map.jinja' import node %}

include:
  - node.hosts

{% if node.etcd is not false %}
node-etcd-member:
  etcd.is_member:
    - hosts_file: {{ node.hosts_file | json }}
  {%- for key, value in (node.etcd if node.etcd is mapping else {}).items() %}
    - {{ key }}: {{ value | json }}
  {%- endfor %}
  {%- if node.etcd is none %}
    - onlyif:
      - fun: file.file_exists
        path: /etc/kubernetes/pki/etcd/ca.crt
  {%- endif %}
    - require:
      - host: node-hosts-file
{% endif %}
