# What needs the new images or writes a little, and one try of each later gate. Nothing restarts.
{%- from 'upgrade/kubeadm/map.jinja' import release, version, options %}
{%- from 'upgrade/kubeadm/host.jinja' import host, etcd_access %}
{%- from 'upgrade/kubeadm/notes.jinja' import asking %}

{%- set is_first = grains['id'] in (release.control_plane.keys() | list)[:1] %}
{%- set kubeadm = [host.paths.kubeadm or 'kubeadm', 'upgrade'] %}
{%- set all_flags = options.kubeadm_flags + (options.kubeadm_apply_flags if is_first else []) %}
{%- set ignoring = [] %}
{%- for flag in all_flags if flag.startswith('--ignore-preflight-errors=') %}
  {%- do ignoring.append(flag) %}
{%- endfor %}

{%- if host.control_plane %}

new-images:
  kubeadm.components_accept_flags: {{- asking() }}

api-server-gate:
  kubeadm.api_ready:
    - times: 1

etcd-gate:
  etcd.healthy: {{- etcd_access() }}
{%- endif %}

{%- if is_first %}
  {%- from 'upgrade/kubeadm/coredns.jinja' import coredns_flags %}

kubeadm-plan:
  cmd.run:
    - name: {{ (kubeadm + ['plan', 'v' ~ version] + ignoring + coredns_flags) | map('quote') | join(' ') | json }}
{%- endif %}

{#- It would pull the images of the version that kubeadm-config still has. `all` takes no company. #}
{%- if '--ignore-preflight-errors=all' not in ignoring %}

kubeadm-preflight:
  cmd.run:
    - name: {{ (kubeadm + ['node', 'phase', 'preflight', '--ignore-preflight-errors=ImagePull'] + ignoring) | map('quote') | join(' ') | json }}
{%- endif %}
