{%- from 'upgrade/kubeadm/map.jinja' import version, options, node %}
{%- from 'upgrade/kubeadm/host.jinja' import node_programs, installed %}

install-kubelet: {{- installed(node_programs) }}

restart-kubelet:
  kubeadm.kubelet_running:
    - name: {{ node | json }}
    - version: {{ version }}
    - timeout: {{ options.timeout }}
    - failhard: true
