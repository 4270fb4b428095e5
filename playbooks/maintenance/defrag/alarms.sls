{%- from 'maintenance/map.jinja' import etcd_access %}
{%- set access = salt['kubeadm.host']().etcd %}

disarm:
  etcd.alarms_disarmed: {{- etcd_access(access) }}
    - failhard: true

health:
  etcd.healthy: {{- etcd_access(access) }}
    - timeout: 60
