# Takes a Node out of the cluster. `task.host` is none if its host is dead.
{%- from 'maintenance/map.jinja' import task, on_hosts, drain_rules %}
{%- set own = [task.host] if task.host else [] %}
{%- set peer = [task.peer] if task.get('stacked') else [] %}

drain:
  kubernetes.node_drained: {{- drain_rules(task.node) }}
{%- if not task.host %}
    - skip_wait_for_delete_timeout: 1
{%- endif %}

# Without its member, an API server would hang and keep its clients.
api-server:
  salt.state: {{- on_hosts(own if task.control_plane else []) }}
    - sls: maintenance.remove.api_server

etcd:
  salt.state: {{- on_hosts(peer) }}
    - sls: maintenance.remove.member

reset:
  salt.state: {{- on_hosts(own) }}
    - sls: maintenance.remove.reset
    - irreversible: the host loses its credentials and its etcd data

node:
  kubernetes.object_absent:
    - name: {{ task.node | json }}
    - apiVersion: v1
    - kind: Node
