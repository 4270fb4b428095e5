include: [later]
{% do salt['pillar.get']('app').update({'added': 1}) %}
{% do pillar.site.update({'added': 2}) %}
{% do grains.site.update({'added': 3}) %}
