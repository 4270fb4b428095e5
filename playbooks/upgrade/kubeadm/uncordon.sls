# A Node that someone else had cordoned stays so.
uncordon:
  kubernetes.node_uncordoned:
    - name: {{ grains['node']['name'] | json }}
    - retry: {attempts: 10, interval: 3}
