# Nothing here writes, and no check waits for another, so that one run names every problem.
# With `release.ahead` an earlier minor has yet to run, and only what is due to this one is checked.
{%- from 'upgrade/kubeadm/map.jinja' import release, version, source, target, minor_name, options, minor, removed, faults, unless_allowed %}
{%- from 'upgrade/kubeadm/notes.jinja' import has_notes %}

{%- set warnings = [] %}
{%- if not has_notes %}
  {%- do warnings.append('could not check the version-specific requirements, as saltern has no upgrade notes for ' ~ minor_name ~ ": read its changelog for the minimum etcd patch version, host requirements and known bugs") %}
{%- endif %}
{%- if not release.next and release.end_of_life and release.end_of_life.replace('-', '') < release.started[:8] %}
  {%- do warnings.append('Kubernetes ' ~ minor_name ~ ' reached end of life on ' ~ release.end_of_life ~ '; `saltern upgrade plan` lists the later minors') %}
{%- endif %}
{%- for fault in faults if release.control_plane %}
  {%- set flags = fault.get('control_plane_flags', []) | join(' ') %}
  {%- do warnings.append(fault.reason ~ ('; as a workaround, kubeadm is run with ' ~ flags if flags else '')) %}
{%- endfor %}

notes:
  test.configurable_test_state:
    - changes: false
    - comment: the upgrade notes for {{ release.source }} to {{ version }}
    - warnings: {{ warnings | json }}

{%- if source[1] != target[1] %}

removed-apis:
  kubernetes.removed_apis_unused:
    - version: {{ version }} {{- unless_allowed('removed-apis') }}
{%- endif %}

{%- if not release.ahead %}
  {%- from 'upgrade/kubeadm/addons.jinja' import removed_addons, can_disable %}

health:
  kubernetes.healthy: {{- unless_allowed('unhealthy') }}

skew:
  kubeadm.skew_allowed:
    - version: {{ version }}
    - control_plane: {{ release.control_plane.values() | list | json }}
    - kubelet_lag: {{ minor.get('kubelet_lag', 3) }}

config:
  kubeadm.config_fits:
    - api_versions: {{ minor.get('config_versions', []) | json }}
    - removed_gates: {{ removed.gates | json }}
  {%- if not release.control_plane %}
    - version: {{ version }}
    - advice: The control plane must be upgraded first, and this run includes no control-plane host.
  {%- endif %}

  {%- for name, key in removed_addons.items() if release.control_plane %}

removed-{{ name }}:
  test.configurable_test_state:
    - changes: false
    {%- if can_disable %}
    - comment: it stays removed
    - warnings: ["{{ name }} was removed, and stays removed: the upgrade sets `{{ key }}.disabled` in kubeadm-config"]
    {%- elif target[1] >= 32 %}
    - result: false
    - comment: {{ name }} was removed, and kubeadm would install it again; convert kubeadm-config to v1beta4 with `kubeadm config migrate`
    {%- elif salt['kubernetes.get']('ConfigMap', name, 'kube-system') %}
    - result: false
    - comment: {{ name }} was removed, and kubeadm would install it again; run `kubectl -n kube-system delete configmap {{ name }}`
    {%- else %}
    - comment: it stays removed, as its ConfigMap is gone too
    {%- endif %}
  {%- endfor %}

  {%- for topic, allowance, advice in [
        ('emptydir', 'emptydir', 'To accept losing that data, add --set allow_emptydir=NAMESPACE, NAMESPACE/NAME or LABEL=VALUE; or for every pod --set allow=emptydir'),
        ('bare-pods', 'bare-pods', 'Move them, or to evict and lose them add --set allow=bare-pods'),
        ('budgets', 'blocked-drains', "If an operator relaxes its budget during a drain, add --set allow_budgets=NAMESPACE/NAME. To continue now and fix them before each Node is drained, add --set allow=blocked-drains"),
        ('scheduling', none, ''),
      ] if options.drain %}

drain-{{ topic }}:
  kubernetes.nodes_drainable:
    - only: {{ topic }}
    - version: {{ (release.next or [version])[-1] }}
    - except: {{ release.left_out | json }}
    - safe_to_evict: true
    - allow_emptydir: {{ options.allow_emptydir | json }}
    - allow_budgets: {{ options.allow_budgets | json }}
    - delete_pods: {{ options.delete_pods | json }}
    - accept: {{ (allowance in options.allow) | json }}
    - advice: {{ advice | json }}
  {%- endfor %}
{%- endif %}

hosts:
  salt.state:
    - tgt: '*'
    - sls: upgrade.kubeadm.check_host
