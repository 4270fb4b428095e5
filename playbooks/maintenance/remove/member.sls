# It is refused unless quorum holds without that member.
{%- from 'maintenance/map.jinja' import task, etcd_access %}
{%- set access = salt['kubeadm.host']().etcd %}

{%- for member in salt['etcd.members'](**access) %}
  {%- set hosts = member.peer_urls | map('regex_replace', '^.*://\\[?|\\]?:\\d+$', '') | list %}
  {%- if member.name == task.node or hosts | intersect(task.addresses) %}

etcd-member-{{ member.id }}:
  etcd.member_absent: {{- etcd_access(access) }}
    - member_id: {{ member.id | json }}
    - failhard: true
  {%- endif %}
{%- endfor %}
