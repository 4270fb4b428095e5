{%- from 'upgrade/kubeadm/map.jinja' import node %}

untaint:
  kubernetes.node_taint_absent:
    - name: saltern/awaiting-upgrade
    - node: {{ node | json }}
    - retry: {attempts: 10, interval: 3}
