# Nothing here writes, and no check waits for another, so that one run names every problem.
{%- from 'upgrade/kubeadm/map.jinja' import release, version, source, target, minor, removed, faults, unless_allowed %}

health:
  kubernetes.healthy: {{- unless_allowed('unhealthy') }}

skew:
  kubeadm.skew_allowed:
    - version: {{ version }}
    - control_plane: {{ release.control_plane.values() | list | json }}
    - kubelet_lag: {{ minor.get('kubelet_lag', 3) }}

config:
  kubeadm.config_fits:
    - api_versions: {{ minor.config_versions | json }}
    - removed_gates: {{ removed.gates | json }}
{%- if not release.control_plane %}
    - version: {{ version }}
    - advice: The control plane goes first, and this run has none of it.
{%- endif %}

{%- if source[1] != target[1] %}

removed-apis:
  kubernetes.removed_apis_unused:
    - version: {{ version }} {{- unless_allowed('removed-apis') }}
{%- endif %}

{%- if faults and release.control_plane %}

known-faults:
  test.configurable_test_state:
    - changes: false
    - comment: {{ release.source }} to {{ version }} has known faults
    - warnings:
  {%- for fault in faults %}
    {%- set flags = fault.get('control_plane_flags', []) | join(' ') %}
      - {{ (fault.reason ~ ('; so kubeadm gets ' ~ flags if flags else '')) | json }}
  {%- endfor %}
{%- endif %}

hosts:
  salt.state:
    - tgt: '*'
    - sls: upgrade.kubeadm.check_host
