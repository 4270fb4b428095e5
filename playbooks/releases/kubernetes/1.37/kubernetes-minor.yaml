etcd_least: 3.6.11
