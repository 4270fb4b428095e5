# A dry run has just seen the same in its checks.
{%- from 'maintenance/map.jinja' import task, etcd_access %}
{%- if not opts.test %}

api-server-after:
  kubeadm.api_ready:
    - times: 3
    - leaders: true
    - timeout: {{ task.timeout }}
    - failhard: true

etcd-after:
  etcd.healthy: {{- etcd_access(salt['kubeadm.host']().etcd) }}
    - timeout: {{ task.timeout }}
{%- endif %}
