{%- from 'maintenance/map.jinja' import task, etcd_access %}

include:
  - roll.host.certificates

# etcd takes a new member only while all the others are up.
etcd-before:
  etcd.healthy: {{- etcd_access(salt['kubeadm.host']().etcd) }}
    - failhard: true
    - require_in: [upload-certs]
