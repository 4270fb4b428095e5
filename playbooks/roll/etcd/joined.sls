# The new server has a member that votes. A Ready Node alone does not show that.
{% set rolling = pillar.rolling %}
{% set address = rolling.server.addresses | first %}

etcd-voter:
  etcd.member_promoted:
    - peer_url: https://{{ '[' ~ address ~ ']' if ':' in address else address }}:2380
    - timeout: {{ rolling.options.validation_timeout }}
    - retry:
        attempts: {{ 2 + (rolling.options.validation_timeout / 5) | int if rolling.group.join != 'ssh' else 1 }}
        interval: 5

etcd-healthy:
  etcd.healthy:
    - timeout: {{ rolling.options.validation_timeout }}
    - require: [etcd-voter]
