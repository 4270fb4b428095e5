# No kubelet moves until every API server has, even under --only or --skip, or it might reach an
# older one.
{%- from 'upgrade/kubeadm/map.jinja' import version, options %}

api-servers-first:
  kubeadm.skew_allowed:
    - version: {{ version }}
    - control_plane: []
    - timeout: {{ options.timeout or 1 }}
    - advice: The control-plane stages must run first; `saltern resume` runs them in order.
    - failhard: true
