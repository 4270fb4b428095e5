{%- from 'maintenance/map.jinja' import script %}
{%- from 'maintenance/restore/host.jinja' import aside, others %}

# An API server ends sooner while its etcd is there.
stop-control-plane: {{- script(['stop', aside] + others) }}

stop-etcd: {{- script(['stop', aside, 'etcd']) }}
