part:
  file.managed:
    - name: {{ pillar.root }}/part
    - source: salt://text
