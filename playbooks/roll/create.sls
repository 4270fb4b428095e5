# Makes one server. The ports come first: whatever a crash leaves behind is found by them.
{% from 'roll/steps.jinja' import rolling, in_cloud, reach, apply, token %}
{% set group, server = rolling.group, rolling.server %}

{% if group.has_etcd %}
{# etcd takes a new member only while all the others are up, so that of a lost server goes first. #}
{{ reach('peer', rolling.peer) }}
{{ apply('etcd', rolling.peer, ['roll.etcd.departed', 'roll.etcd.healthy']) }}
{% endif %}

{% for port in server.ports %}
port-{{ loop.index }}:
  openstack.port_present:
    - name: {{ port.name | json }}
    - network: {{ port.network | json }}
    - subnets: {{ port.get('subnets') | json }}
    - allowed_address_pairs: {{ port.get('allowed_address_pairs') | json }}
    - port_security: {{ port.get('port_security') | json }}
    - security_groups: {{ (none if port.get('port_security') == false else group.security_groups) | json }}
    {{ in_cloud() }}
{% endfor %}

{% if rolling.join %}
{{ token(rolling.join) }}
{% endif %}

server:
  openstack.server_present:
    - name: {{ server.name | json }}
    - image: {{ group.image | json }}
    - flavor: {{ group.flavor | json }}
    - boot_volume: {{ group.get('boot_volume') | json }}
    - boot_volume_type: {{ group.get('boot_volume_type') | json }}
    - ports: {{ server.ports | map(attribute='name') | list | json }}
    - server_group: {{ group.server_group | json }}
    - key_name: {{ group.key_name | json }}
    - availability_zone: {{ group.availability_zone | json }}
    - config_drive: {{ group.config_drive | json }}
    - user_data: {{ server.user_data | json }}
    - metadata: {{ server.metadata | json }}
    - timeout: {{ rolling.options.boot_timeout }}
    {{ in_cloud() }}
