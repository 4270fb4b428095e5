{%- from 'maintenance/map.jinja' import script %}
{%- from 'maintenance/restore/host.jinja' import aside %}

start-etcd: {{- script(['start', aside, 'etcd']) }}
