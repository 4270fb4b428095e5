# Only the manifest gets the tag. With it in kubeadm-config, kubeadm would leave etcd there.
failhard: true
{%- from 'upgrade/kubeadm/map.jinja' import options %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}
{%- from 'upgrade/kubeadm/etcd.jinja' import etcd %}
{%- if etcd.patch %}

etcd-before:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}

etcd-image:
  file.replace:
    - name: /etc/kubernetes/manifests/etcd.yaml
    - pattern: '(image: \S*etcd:)\S+'
    - repl: {{ ('\\g<1>' ~ etcd.patch) | json }}
    - backup: false

etcd-patched:
  etcd.version_at_least: {{- etcd_access() }}
    - version: {{ etcd.patch.lstrip('v').split('-')[0] | json }}
    - own: true
    - timeout: {{ options.timeout }}

etcd-after:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}

api-server:
  kubeadm.api_ready:
    - times: {{ options.ready_times }}
    - timeout: {{ options.timeout }}
{%- endif %}
