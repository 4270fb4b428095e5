{%- from 'upgrade/kubeadm/map.jinja' import version, options, unless_allowed %}

final-api-server:
  kubeadm.api_ready:
    - version: {{ version }}
    - times: 1
    - timeout: {{ options.timeout }}

# kubeadm exits 0 when it passes over a certificate.
final-certificates:
  kubeadm.certificates_valid:
    - days: 30 {{- unless_allowed('certificates', 'Renew it with `saltern apply certs.renew certs.restart --nodes --target HOST`, one host at a time, and resume. ') }}
