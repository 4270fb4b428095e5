# `saltern roll --yes` runs this. A file of the same path in your state root takes its place, and
# so for each file here. docs/roll.md lists what `pillar.rolling` holds.
{% from 'roll/steps.jinja' import rolling %}

{# The groups come in order: bastions, the control plane, nodes. #}
{% for group in rolling.groups %}

{% if group.server_group and group.size %}
{{ (group.name ~ '.server-group') | json }}:
  openstack.server_group_present:
    - name: {{ group.server_group | json }}
    - policy: {{ group.server_group_policy | json }}
    - cloud: {{ rolling.cloud | json }}
    - failhard: true
{% endif %}

{{ group.name | json }}:
  roll.group:
    - create: roll.create
    - join: roll.join
    - retire: roll.retire
    - sweep: roll.sweep
    - failhard: true

{% endfor %}
