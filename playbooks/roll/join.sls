# Brings a new server into service. Until the last step has run, every roll starts this again.
{% from 'roll/steps.jinja' import rolling, in_cloud, reach, apply, hook, token, secret_absent %}
{% set group, server = rolling.group, rolling.server %}
{% set in_cluster = group.role != 'bastion' and not rolling.options.cloudonly %}
{% set needs_certificates = rolling.join and group.role == 'control-plane' %}

{% if rolling.peer %}
{{ reach('peer', rolling.peer) }}
{% endif %}

{% if group.states or rolling.join %}
{{ reach('host', server) }}
{{ apply('prepare', server, ['roll.host.booted'] + ([group.states] if group.states else [])) }}
{% endif %}

{% if rolling.join %}
{{ token(rolling.join) }}
{% if needs_certificates %}
{{ apply('certificates', rolling.peer, ['roll.host.certificates']) }}
{% endif %}
{{ apply('kubeadm', server, ['roll.host.join']) }}
{% endif %}

{% if in_cluster %}
ready:
  roll.ready:
    - name: {{ server.name | json }}
    - server_id: {{ server.id | json }}
    - timeout: {{ rolling.options.validation_timeout }}
    - failhard: true

{% if group.has_etcd %}
{{ apply('etcd', rolling.peer, ['roll.etcd.joined']) }}
{% endif %}

{% if needs_certificates %}
{{ secret_absent('certificates-gone', 'kubeadm-certs') }}
{% endif %}
{% for id in rolling.tokens %}
{{ secret_absent('token-gone', 'bootstrap-token-' ~ id, ['ready']) }}
{% endfor %}
{% endif %}

{{ hook('after_join') }}

joined:
  openstack.server_updated:
    - name: {{ server.id | json }}
    - metadata:
        saltern_stage: member
    {{ in_cloud() }}
