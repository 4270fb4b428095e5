etcd-healthy:
  etcd.healthy:
    - timeout: {{ pillar.rolling.options.validation_timeout }}
