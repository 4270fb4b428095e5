{%- from 'maintenance/map.jinja' import etcd_access %}

defragment:
  etcd.defragmented: {{- etcd_access(salt['kubeadm.host']().etcd) }}
    - timeout: 600
