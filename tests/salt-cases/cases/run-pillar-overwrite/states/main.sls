{{ pillar.root }}/pillar:
  file.serialize:
    - dataset: {{ [pillar.app, pillar.seen, pillar.get('host')] | json }}
