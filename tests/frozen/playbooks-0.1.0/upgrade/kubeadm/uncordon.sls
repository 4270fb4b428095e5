# A Node that someone else had cordoned stays so.
{%- from 'upgrade/kubeadm/map.jinja' import node %}

uncordon:
  kubernetes.node_uncordoned:
    - name: {{ node | json }}
    - retry: {attempts: 10, interval: 3}
