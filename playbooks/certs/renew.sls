{%- set host = salt['kubeadm.host']() %}
{%- if not host.root %}

root:
  kubeadm.host_fit: []
{%- elif host.control_plane %}

renew-certificates:
  kubeadm.certificates_renewed:
    - cert_dir: {{ host.cert_dir | json }}
    - days: {{ salt['pillar.get']('certs:days', 30) }}
    - failhard: true

own-kubeconfig:
  test.configurable_test_state:
    - changes: false
    - warnings: [copies of the old admin.conf are not renewed; copy /etc/kubernetes/admin.conf again]
    - onchanges: [renew-certificates]
{%- endif %}
