base:
  '*': [cluster]
