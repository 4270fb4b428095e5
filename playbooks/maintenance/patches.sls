# The host has the project's patches and no others, where the next upgrade looks for them.
{%- from 'maintenance/map.jinja' import task %}
{%- from 'maintenance/patches.jinja' import patches %}
{%- if patches is not none %}
  {%- for name, text in patches.items() %}

{{ (task.patches ~ '/' ~ name) | json }}:
  file.managed:
    - contents: {{ text | json }}
    - contents_newline: false
    - mode: '0600'
    - makedirs: true
    - show_changes: false
  {%- endfor %}
  {%- set present = salt['file.readdir'](task.patches) if salt['file.directory_exists'](task.patches) else [] %}
  {%- for name in present if name.endswith(('.yaml', '.json')) and name not in patches %}

{{ (task.patches ~ '/' ~ name) | json }}: file.absent
  {%- endfor %}
{%- endif %}
