# `saltern roll adopt` applies this.
{% from 'roll/steps.jinja' import rolling, in_cloud %}

{% for server in rolling.servers %}
{{ server.label | json }}:
  openstack.server_updated:
    - name: {{ server.id | json }}
    - adopt: true
    - metadata: {{ server.metadata | json }}
    {{ in_cloud() }}
{% endfor %}
