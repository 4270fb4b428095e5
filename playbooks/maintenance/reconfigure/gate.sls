{%- from 'maintenance/map.jinja' import task, etcd_access %}

api-server-after:
  kubeadm.api_ready:
    - times: 1
    - timeout: {{ task.timeout }}
    - failhard: true

etcd-after:
  etcd.healthy: {{- etcd_access(salt['kubeadm.host']().etcd) }}
    - timeout: {{ task.timeout }}
