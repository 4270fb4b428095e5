# What every node of a cluster should have. The settings are in map.jinja.
include:
  - node.backups
  - node.hosts
  - node.etcd
  - node.inventory
