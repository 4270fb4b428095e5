{% set body = 'QUJD' * 20 %}
wrapped:
  x509.pem_managed:
    - name: {{ pillar.root }}/wrapped.pem
    - text: '-----BEGIN CERTIFICATE----- {{ body }} -----END CERTIFICATE-----'
