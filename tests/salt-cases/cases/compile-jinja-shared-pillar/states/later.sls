seen:
  test.nop:
    - variable: {{ pillar.site | json }}
    - function: {{ salt['pillar.get']('app') | json }}
    - grains: {{ grains.site | json }}
