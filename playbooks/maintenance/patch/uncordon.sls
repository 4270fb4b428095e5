{%- from 'maintenance/patch/host.jinja' import node %}

uncordon:
  kubernetes.node_uncordoned:
    - name: {{ node | json }}
    - retry: {attempts: 10, interval: 3}
