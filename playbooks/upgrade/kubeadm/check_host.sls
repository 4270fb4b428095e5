{%- from 'upgrade/kubeadm/map.jinja' import release, version, source, target, options, node, minor, removed, unless_allowed, is_control_plane %}
{%- from 'upgrade/kubeadm/host.jinja' import host, node_programs, packages, repository_move, etcd_access %}
{%- from 'upgrade/kubeadm/notes.jinja' import asking, needs, dropped_flags %}
{%- set is_first = grains['id'] in (release.control_plane.keys() | list)[:1] %}
{%- set adopt = '`saltern cluster adopt` and then `reconfigure` keep such edits. ' %}

{%- if not release.ahead %}

host:
  kubeadm.host_fit:
    - control_plane: {{ is_control_plane | json }}
{%- endif %}

{%- if host.root and host.paths.kubelet %}
  {%- from 'upgrade/kubeadm/etcd.jinja' import etcd %}

programs:
  {%- if options.folder %}
  kubeadm.programs_available:
    - version: {{ version }}
    - folder: {{ options.folder | json }}
  {%- elif host.manager %}
  pkg.available: {{- packages(['kubeadm'] + node_programs) }} {{- repository_move() }}
  {%- else %}
  test.fail_without_changes:
    - comment: neither apt nor dnf installed the kubelet; add --set folder=DIR, and the plan lists what to put there
  {%- endif %}

images:
  kubeadm.images_available: {{- asking() }}
    - pause: {{ minor.get('pause') | json }}
    - etcd_tag: {{ etcd.patch | json }} {{- unless_allowed('images') }}

kubeadm-config:
  kubeadm.config_accepted: {{- asking() }}

  {%- set flags = options.kubeadm_flags + (options.kubeadm_apply_flags if is_first else []) %}
  {%- if flags %}

kubeadm-flags:
  kubeadm.flags_known:
    - command: {{ 'apply' if is_first else 'node' }}
    - flags: {{ flags | json }}
    - version: {{ version }}
    - folder: {{ options.folder | json }}
    - advice: A flag that only `kubeadm upgrade apply` knows goes in --set kubeadm_apply_flags
  {%- endif %}

kubelet-flags:
  kubeadm.kubelet_flags_known: {{- asking() }}
    - removed: {{ removed.flags | json }}
    - dropped: {{ dropped_flags | json }}

kubelet-config:
  kubeadm.kubelet_config_accepted: {{- asking() }}

  {%- if needs %}

needs:
  kubeadm.host_supported:
    - node: {{ node | json }}
    {%- for key, value in needs.items() %}
    - {{ key }}: {{ value | json }}
    {%- endfor %} {{- unless_allowed('unsupported-hosts') }}
  {%- endif %}

  {%- if host.control_plane and source[1] != target[1] %}

removed-apis:
  kubeadm.removed_apis_unrequested:
    - version: {{ version }} {{- unless_allowed('removed-apis') }}
  {%- endif %}

  {%- for least in etcd.least if is_first %}
    {%- set wanted = least.split('.') | map('int') | list %}
    {%- set enough = [] %}
    {%- for tag in options.etcd_patch %}
      {%- set chosen = tag.lstrip('v').split('-')[0].split('.') | map('int') | list %}
      {%- do enough.extend([tag] if chosen[:2] == wanted[:2] and chosen >= wanted else []) %}
    {%- endfor %}
    {%- if not enough %}

etcd-{{ least }}:
  etcd.version_at_least: {{- etcd_access() }}
    - version: {{ least }}
    {{- unless_allowed('etcd-version', "kubeadm upgrades etcd to its next minor version, and doing so from an earlier patch may lose quorum. To upgrade each member to that patch first, add --set etcd_patch=" ~ least ~ '-0. ') }}
    {%- endif %}
  {%- endfor %}

  {%- if not release.ahead %}

certificates:
  kubeadm.certificates_valid: {{- unless_allowed('certificates', '`saltern orchestrate certs` renews the certificates that kubeadm manages. ') }}

disk:
  kubeadm.disk_free:
    - programs: 300
    - images: {{ 800 if is_control_plane else 250 }} {{- unless_allowed('disk') }}

kubelet-edits:
  kubeadm.kubelet_unedited: {{- asking() }} {{- unless_allowed('kubelet-edits', adopt) }}

    {%- if host.control_plane %}

etcd:
  etcd.healthy: {{- etcd_access() }}

etcd-data:
  kubeadm.etcd_data_kept: {{- asking() }}

manifests:
  kubeadm.manifests_unedited: {{- asking() }} {{- unless_allowed('lost-edits', adopt) }}
    {%- endif %}

    {%- if is_first %}

addons:
  kubeadm.addons_unedited: {{- asking() }} {{- unless_allowed('addon-edits') }}
    {%- endif %}

    {%- if is_first and options.etcd_patch and not etcd.patch and not release.next %}

etcd-patch:
  test.configurable_test_state:
    - changes: false
    - comment: etcd needs no patch
    - warnings: [{{ ('the option etcd_patch has no effect: ' ~ options.etcd_patch | join(', ') ~ " is not a later patch of the minor version that a stacked etcd runs") | json }}]
    {%- endif %}

    {%- if is_first and etcd.get('pinned') %}

etcd-pinned:
  test.configurable_test_state:
    - changes: false
    - comment: etcd's image tag is pinned
    - warnings: [{{ ('etcd stays at ' ~ etcd.pinned ~ ', since kubeadm-config has `etcd.local.imageTag`; remove that to have it upgraded') | json }}]
    {%- endif %}
  {%- endif %}
{%- endif %}
