include: [later]
{% do salt['pillar.get']('app').update({'added': 2}) %}
