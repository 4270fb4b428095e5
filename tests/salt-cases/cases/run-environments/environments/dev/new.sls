{% from 'map.jinja' import word %}
new:
  file.managed:
    - name: {{ pillar.root }}/new
    - contents: {{ saltenv }} {{ word }}
