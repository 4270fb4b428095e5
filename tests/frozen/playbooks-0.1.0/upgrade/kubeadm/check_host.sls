{%- from 'upgrade/kubeadm/map.jinja' import version, source, target, options, minor, removed, unless_allowed, is_control_plane %}
{%- from 'upgrade/kubeadm/host.jinja' import host, node_programs, packages, repository_move, drain_rules, etcd_access %}
{%- from 'upgrade/kubeadm/node.jinja' import is_upgraded %}

host:
  kubeadm.host_fit:
    - control_plane: {{ is_control_plane | json }}

{%- if options.drain and not is_upgraded %}

drain-forecast:
  kubernetes.node_drainable: {{- drain_rules() }}
    - accept: {{ ('blocked-drains' in options.allow) | json }}
    - advice: |-
        Mend that, or add one of:
          --set allow=emptydir        evict pods with an emptyDir, and lose that data
          --set allow=bare-pods       evict pods that nothing replaces
          --set allow=blocked-drains  start, and mend it before this Node's turn
{%- endif %}

{%- if host.root and host.paths.kubelet %}

kubelet-flags:
  kubeadm.kubelet_flags_known:
    - removed: {{ removed.flags | json }}

certificates:
  kubeadm.certificates_valid: {{- unless_allowed('certificates', '`saltern orchestrate certs` renews those of kubeadm. ') }}

disk:
  kubeadm.disk_free:
    - programs: 300
    - images: {{ 800 if is_control_plane else 250 }} {{- unless_allowed('disk') }}

images:
  kubeadm.images_available:
    - version: {{ version }}
    - pause: {{ minor.pause | json }}
    - folder: {{ options.folder | json }} {{- unless_allowed('images') }}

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

  {%- if host.control_plane %}

etcd:
  etcd.healthy: {{- etcd_access() }}

    {%- import_yaml 'upgrade/kubeadm/own-settings.yaml' as own %}

manifests:
  kubeadm.manifests_unedited:
    - flags: {{ salt['slsutil.merge'](own.flags, minor.get('own_flags', {})) | json }}
    - volumes: {{ own.volumes | json }}
    - patches: {{ options.patches | json }} {{- unless_allowed('lost-edits') }}

    {%- if source[1] != target[1] %}

removed-apis:
  kubeadm.removed_apis_unrequested:
    - version: {{ version }} {{- unless_allowed('removed-apis') }}
    {%- endif %}
  {%- endif %}
{%- endif %}
