{%- from 'maintenance/map.jinja' import task %}
{%- from 'maintenance/reconfigure/host.jinja' import node, asking %}

kubelet:
  kubeadm.kubelet_updated: {{- asking() }}
    - name: {{ node | json }}
    - timeout: {{ task.timeout }}
