{%- from 'upgrade/kubeadm/map.jinja' import version, options %}
{%- from 'upgrade/kubeadm/host.jinja' import node, node_programs, installed %}

install-kubelet: {{- installed(node_programs) }}

restart-kubelet:
  kubeadm.kubelet_running:
    - name: {{ node | json }}
    - version: {{ version }}
    - timeout: {{ options.timeout }}
    - failhard: true
