# Removes the members of servers that are gone or about to go, as `saltern cluster remove` does.
{%- from 'maintenance/etcd.jinja' import members_absent %}
{{ members_absent(pillar.rolling.departed) }}
