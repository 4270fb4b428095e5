failhard: true
{%- set host = salt['kubeadm.host']() %}
{%- set timeout = salt['pillar.get']('certs:timeout', 300) %}
{%- if host.control_plane %}

restart-pods:
  kubeadm.certificates_loaded: []

api-server:
  kubeadm.api_ready:
    - timeout: {{ timeout }}

served:
  kubeadm.certificate_served:
    - cert_dir: {{ host.cert_dir | json }}
    - address: {{ host.api.address | json }}
    - port: {{ host.api.port }}
    - timeout: {{ timeout }}
{%- endif %}
