/srv/out.json:
  file.serialize:
    - dataset:
{%- for key in ['app', 'winner', 'from_a', 'list'] %}
        {{ key }}: {{ pillar[key] | json }}
{%- endfor %}
