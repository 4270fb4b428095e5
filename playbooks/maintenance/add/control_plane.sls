{%- from 'maintenance/map.jinja' import task %}

api-server:
  kubeadm.api_ready:
    - timeout: 300
    - failhard: true
{%- if task.stacked %}

etcd-voter:
  etcd.member_promoted:
    - failhard: true

etcd-after:
  etcd.healthy:
    - timeout: 300
{%- endif %}
