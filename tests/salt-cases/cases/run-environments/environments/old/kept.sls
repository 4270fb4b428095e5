kept:
  file.managed:
    - name: {{ pillar.root }}/kept
    - source: salt://template
    - template: jinja
