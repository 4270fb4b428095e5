{%- from 'maintenance/map.jinja' import script %}
{%- from 'maintenance/restore/host.jinja' import member, work %}

swap-data: {{- script(['swap', work, member.data_dir]) }}
