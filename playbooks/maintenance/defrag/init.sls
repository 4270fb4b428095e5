# Gives etcd's unused space back, one member at a time, and lets it take writes again.
{%- from 'maintenance/map.jinja' import task, on_hosts %}

defragment:
  salt.state: {{- on_hosts(task.hosts) }}
    - sls: maintenance.defrag.member
    - batch: 1

disarm:
  salt.state: {{- on_hosts(task.hosts[:1]) }}
    - sls: maintenance.defrag.alarms
