# Removes the members of servers that are gone or about to go. It is refused without quorum.
{% set departed = pillar.rolling.departed %}

{% for member in salt['etcd.members']() %}
{% set hosts = member.peer_urls | map('regex_replace', '^.*://\\[?|\\]?:\\d+$', '') | list %}
{% set is_lost = member.name | regex_match(departed.pattern) is not none
    and member.name.split('.')[0] not in departed.living %}
{% if is_lost or member.name in departed.names or hosts | intersect(departed.addresses) %}
etcd-member-{{ member.id }}:
  etcd.member_absent:
    - member_id: {{ member.id | json }}
    - failhard: true
{% endif %}
{% endfor %}
