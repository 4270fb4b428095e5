# Only on a host whose file `node.hosts` has written before.
{%- if salt['file.search']('/etc/hosts', '^# BEGIN saltern hosts') %}
include:
  - node.hosts
{%- endif %}
