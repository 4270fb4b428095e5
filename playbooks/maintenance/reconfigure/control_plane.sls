{%- from 'maintenance/map.jinja' import task %}
{%- from 'maintenance/reconfigure/host.jinja' import host, asking %}

manifests:
  kubeadm.manifests_updated: {{- asking() }}
    - timeout: {{ task.timeout }}
    - failhard: true

leaders:
  kubeadm.api_ready:
    - leaders: true
    - timeout: {{ task.timeout }}
    - onchanges: [manifests]
    - failhard: true

certificate-names:
  kubeadm.certificate_names_updated: {{- asking() }}
    - force: {{ task.force | json }}
    - failhard: true

{%- for certificate in ['apiserver'] + (['etcd-server', 'etcd-peer'] if host.local_etcd else []) %}

{{ certificate }}-served:
  kubeadm.certificate_served:
    - certificate: {{ certificate }}
    - cert_dir: {{ host.cert_dir | json }}
    - address: {{ host.api.address | json }}
  {%- if certificate == 'apiserver' %}
    - port: {{ host.api.port }}
  {%- endif %}
    - onchanges: [certificate-names]
{%- endfor %}
