{% from 'node/map.jinja' import node %}
{% from 'node/peers.jinja' import entries %}

{% if node.config_map %}
{% set path = node.config_map.split('/') %}
node-inventory:
  kubernetes.object_present:
    - manifest:
        kind: ConfigMap
        metadata:
          namespace: {{ (path[0] if path | length > 1 else 'default') | json }}
          name: {{ path[-1] | json }}
        data:
          hosts: |
{%- for address, names in entries %}
            {{ address }} {{ names | join(' ') }}
{%- endfor %}
{% endif %}
