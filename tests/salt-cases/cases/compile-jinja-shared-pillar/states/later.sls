seen:
  test.nop:
    - app: {{ pillar.app | json }}
