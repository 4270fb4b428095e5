{%- from 'maintenance/patch/host.jinja' import node %}

include:
  - maintenance.patch.ready

uncordon:
  kubernetes.node_uncordoned:
    - name: {{ node | json }}
    - retry: {attempts: 10, interval: 3}
