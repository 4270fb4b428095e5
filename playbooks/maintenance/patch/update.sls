{%- from 'maintenance/patch/host.jinja' import host %}
{%- set own = ['kubeadm'] + host.packages %}
{%- if host.manager == 'apt' %}

hold-kubernetes:
  pkg.held:
    - pkgs: {{ own | json }}
    - failhard: true
{%- endif %}

updates:
  pkg.uptodate:
    - refresh: true
{%- if host.manager == 'dnf' %}
    - setopt: [{{ ('exclude=' ~ own | join(',')) | json }}]
{%- elif grains['os_family'] == 'Debian' %}
    # A new kernel is a new package.
    - dist_upgrade: true
{%- endif %}
