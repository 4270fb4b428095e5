# Only the manifest gets the tag. With it in kubeadm-config, kubeadm would leave etcd there.
{%- from 'upgrade/kubeadm/map.jinja' import options %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}
{%- from 'upgrade/kubeadm/etcd.jinja' import etcd %}
{%- if etcd.patch %}

etcd-before:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}
    - failhard: true

etcd-image:
  file.replace:
    - name: /etc/kubernetes/manifests/etcd.yaml
    - pattern: '(image: \S*etcd:)\S+'
    - repl: {{ ('\\g<1>' ~ etcd.patch) | json }}
    - backup: false
    - failhard: true

etcd-patched:
  etcd.version_at_least: {{- etcd_access() }}
    - version: {{ etcd.patch.lstrip('v').split('-')[0] | json }}
    - own: true
    - timeout: {{ options.timeout }}
    - failhard: true

etcd-after:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}
    - failhard: true

api-server:
  kubeadm.api_ready:
    - times: {{ options.ready_times }}
    - timeout: {{ options.timeout }}
{%- endif %}
