# This comes before any drain, since kubeadm's health check needs a Node that takes pods.
{%- from 'upgrade/kubeadm/map.jinja' import release, version, options, faults, is_control_plane %}
{%- from 'upgrade/kubeadm/host.jinja' import host, installed, etcd_access %}

{%- set is_first = grains['id'] in (release.control_plane.keys() | list)[:1] %}
{%- set words = [host.paths.kubeadm or 'kubeadm', 'upgrade'] + (['apply', 'v' ~ version, '--yes'] if is_first else ['node']) %}
{%- if salt['file.directory_exists'](options.patches) %}
  {%- do words.append('--patches=' ~ options.patches) %}
{%- endif %}
{%- if is_first %}
  {%- from 'upgrade/kubeadm/coredns.jinja' import coredns_flags %}
  {%- do words.extend(coredns_flags) %}
{%- endif %}
{%- if is_control_plane %}
  {%- set flags = [] if host.local_etcd else ['--etcd-upgrade=false'] %}
  {%- for fault in faults %}
    {%- do flags.extend(fault.get('control_plane_flags', [])) %}
  {%- endfor %}
  {%- do words.extend(flags | unique) %}

# A member may restart only while all the others can vote.
etcd-before:
  etcd.healthy: {{- etcd_access() }}
    - timeout: {{ options.timeout }}
    - failhard: true
{%- endif %}

# An ordinary apply may have put the old one back meanwhile.
keep-kubeadm: {{- installed(['kubeadm']) }}

kubeadm-upgrade:
  cmd.run:
    - name: {{ (words + options.kubeadm_flags + (options.kubeadm_apply_flags if is_first else [])) | map('quote') | join(' ') | json }}
    # kubeadm copies these into the manifests from its own environment.
    - env: {{ host.proxy | json }}
