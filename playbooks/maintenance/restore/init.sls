# Puts etcd back as a backup has it, over SSH alone. Nothing stops until every host has its new data.
{%- from 'maintenance/map.jinja' import task, on_hosts %}
{%- set hosts = task.members.keys() | list %}

loss:
  test.configurable_test_state:
    - changes: false
    - comment: the hosts will be etcd's only members
    - warnings: {{ task.warnings | json }}

prepare:
  salt.state: {{- on_hosts(hosts) }}
    - sls: maintenance.restore.prepare

stop:
  salt.state: {{- on_hosts(hosts) }}
    - sls: maintenance.restore.stop
    - restarts: the whole control plane; pods go on running

swap:
  salt.state: {{- on_hosts(hosts) }}
    - sls: maintenance.restore.swap
    - irreversible: the cluster goes back in time; each host keeps its old data in restore-{{ task.stamp }}/old-member, in etcd's folder

etcd:
  salt.state: {{- on_hosts(hosts) }}
    - phases: [maintenance.restore.etcd, maintenance.restore.quorum]

control-plane:
  salt.state: {{- on_hosts(hosts) }}
    - sls: maintenance.restore.control_plane
