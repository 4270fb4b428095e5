{%- from 'maintenance/map.jinja' import task, etcd_access %}
{%- from 'maintenance/reconfigure/host.jinja' import host, asking %}
{%- macro unless_forced() %}
    - accept: {{ task.force | json }}
    - advice: That was edited by hand. `saltern cluster adopt` keeps such edits, and --force discards them.
{%- endmacro %}

kubeadm-config:
  kubeadm.config_accepted: {{- asking() }}
    - version: {{ salt['program.version']('kubeadm') | json }}

kubelet-config:
  kubeadm.kubelet_config_accepted: {{- asking() }}
    - version: {{ salt['program.version']('kubelet') | json }}

kubelet-edits:
  kubeadm.kubelet_unedited: {{- asking() }} {{- unless_forced() }}
{%- if host.control_plane %}

manifest-edits:
  kubeadm.manifests_unedited: {{- asking() }} {{- unless_forced() }}

etcd-data:
  kubeadm.etcd_data_kept: {{- asking() }}

etcd:
  etcd.healthy: {{- etcd_access(host.etcd) }}

# So that this host's restart leaves the API served.
api-server:
  kubeadm.api_ready:
    - times: 1
{%- endif %}
