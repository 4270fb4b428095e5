# All that needs a network. Nothing restarts: kubeadm is only a program.
failhard: true
{%- from 'upgrade/kubeadm/map.jinja' import version, options %}
{%- from 'upgrade/kubeadm/host.jinja' import node_programs, packages, repository_move, installed %}
{%- from 'upgrade/kubeadm/etcd.jinja' import etcd %}

{%- if options.folder %}

fetch-programs:
  kubeadm.program_installed:
    - names: {{ node_programs | json }}
    - version: {{ version }}
    - folder: {{ options.folder | json }}
    - only_fetch: true
{%- else %}

repository:
  pkgrepo.rewritten: {{- repository_move() }}

repository-key:
  pkgrepo.key_renewed: {{- repository_move() }}

fetch-kubeadm:
  pkg.downloaded: {{- packages(['kubeadm']) }}
{%- endif %}

install-kubeadm: {{- installed(['kubeadm']) }}

{%- if not options.folder %}

# After that install, which may empty the cache.
fetch-packages:
  pkg.downloaded: {{- packages(node_programs) }}
    - refresh: false
{%- endif %}

fetch-images:
  kubeadm.images_present:
    - version: {{ version }}
    - folder: {{ options.folder | json }}
    - etcd_tag: {{ etcd.patch | json }}
