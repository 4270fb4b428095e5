base:
  'node*':
    - order: 2
    - late
  '*':
    - app
    - extras.*
  'node1':
    - ignore_missing: true
    - absent
