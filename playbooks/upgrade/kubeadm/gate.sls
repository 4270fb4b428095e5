{%- from 'upgrade/kubeadm/map.jinja' import version, options %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}

api-server:
  kubeadm.api_ready:
    - version: {{ version }}
    - times: {{ options.ready_times }}
    - leaders: true
    - timeout: {{ options.timeout }}
    - failhard: true

etcd-after:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}
