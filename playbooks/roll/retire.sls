# Takes one server out of service and deletes it. roll.sweep then removes its Node and its ports.
{% from 'roll/steps.jinja' import rolling, in_cloud, reach, apply, hook %}
{% set group, server, options = rolling.group, rolling.server, rolling.options %}

{% if group.has_etcd %}
{{ reach('peer', rolling.peer) }}
{% if server.is_sound %}
{{ apply('quorum', rolling.peer, ['roll.etcd.healthy']) }}
{% endif %}
{% endif %}

{{ hook('before_retire') }}

{# From here on, any roll finishes the removal. Nova takes no metadata in other statuses. #}
{% set takes_mark = server.status in ['ACTIVE', 'SHUTOFF'] and not server.is_deleting %}
{% if takes_mark %}
leaving:
  openstack.server_updated:
    - name: {{ server.id | json }}
    - metadata:
        saltern_stage: leaving
    {{ in_cloud() }}
{% endif %}

{% for member in rolling.get('pool_members', []) %}
pool-{{ loop.index }}:
  openstack.pool_member_absent:
    - pool: {{ member.pool | json }}
    - address: {{ member.address | json }}
    - cloud: {{ rolling.cloud | json }}
    - failhard: true
{% endfor %}

{% if server.node %}
load-balancers:
  kubernetes.node_label_present:
    - name: node.kubernetes.io/exclude-from-external-load-balancers
    - node: {{ server.node | json }}
    - failhard: true

{# The disk is about to go, so no pod can be kept. Disruption budgets still hold. #}
{% set drain = {'force': true, 'delete_emptydir_data': true, 'timeout': options.drain_timeout} %}
{% if not server.is_serving %}
{% do drain.update({'skip_wait_for_delete_timeout': 1}) %}
{% endif %}
{% do drain.update(group.drain or {}) %}
drain:
  kubernetes.node_drained:
    - name: {{ server.node | json }}
    {%- for key, value in drain.items() %}
    - {{ key }}: {{ value | json }}
    {%- endfor %}
    - failhard: true

{% if options.post_drain_delay %}
post-drain:
  roll.pause:
    - seconds: {{ options.post_drain_delay }}
    - failhard: true
{% endif %}
{% endif %}

{% if group.has_etcd %}
{{ apply('etcd', rolling.peer, ['roll.etcd.departed']) }}
{% endif %}

server:
  openstack.server_absent:
    - name: {{ server.id | json }}
    - timeout: {{ options.boot_timeout }}
    - require: {{ ['leaving'] if takes_mark else [] }}
    {{ in_cloud() }}
