{%- from 'maintenance/map.jinja' import task, etcd_access %}

quorum:
  etcd.healthy: {{- etcd_access(task.etcd[grains['id']]) }}
    - timeout: 300
    - failhard: true

# A backup that an upgrade took has that run's lock.
old-lease:
  etcd.key_absent: {{- etcd_access(task.etcd[grains['id']]) }}
    - name: /registry/leases/kube-system/saltern
