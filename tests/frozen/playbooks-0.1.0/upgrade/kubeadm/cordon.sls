# A phase of its own, so that no pod of a batch moves to a Node that is about to be drained.
{%- from 'upgrade/kubeadm/map.jinja' import node %}
{%- from 'upgrade/kubeadm/node.jinja' import is_upgraded %}
{%- if not is_upgraded %}

cordon:
  kubernetes.node_cordoned:
    - node: {{ node | json }}
    - retry: {attempts: 10, interval: 3}
{%- endif %}
