{% set peers = salt['mine.get']('*', 'addresses') %}
{% set word = salt['cmd.run']('cat /etc/word') %}
settings:
  kubernetes.object_present:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: {{ grains.id }}}
        data:
          said: {{ word }} on {{ grains.os }}, {{ peers.node1[0] }}
