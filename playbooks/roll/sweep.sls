# Removes what servers that are gone have left, and gives the others their floating IPs and their places
# in pools. The ports go last, as the rest is found by them.
{% from 'roll/steps.jinja' import rolling, in_cloud, reach, apply, secret_absent %}

{% for attachment in rolling.get('attachments', []) %}
attachment-{{ loop.index }}:
  {%- for state, arguments in attachment.items() %}
  openstack.{{ state }}:
    {%- for key, value in arguments.items() %}
    - {{ key }}: {{ value | json }}
    {%- endfor %}
    - cloud: {{ rolling.cloud | json }}
    - failhard: true
  {%- endfor %}
{% endfor %}

{% if rolling.peer %}
{{ reach('peer', rolling.peer) }}
{{ apply('etcd', rolling.peer, ['roll.etcd.departed']) }}
{% endif %}

{% for node in rolling.nodes %}
node-{{ loop.index }}:
  kubernetes.object_absent:
    - name: {{ node | json }}
    - apiVersion: v1
    - kind: Node
    - failhard: true
{% endfor %}

{% for id in rolling.tokens %}
{{ secret_absent('token-' ~ loop.index, 'bootstrap-token-' ~ id) }}
{% endfor %}

{% for port in rolling.ports %}
port-{{ loop.index }}:
  openstack.port_absent:
    - name: {{ port | json }}
    {{ in_cloud() }}
{% endfor %}
