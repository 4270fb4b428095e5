# kubeadm must see each minor on each host, even where the kubelet waits for a later one.
{%- if not salt['release.state']('kubernetes') %}
include:
  - upgrade.kubeadm.order
  - upgrade.kubeadm.kubeadm
{%- endif %}
