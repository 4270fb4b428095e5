ca-key:
  x509.private_key_managed:
    - name: {{ pillar.root }}/work/ca.key
    - algo: ec
    - makedirs: true
ca:
  x509.certificate_managed:
    - name: {{ pillar.root }}/work/ca.crt
    - signing_private_key: {{ pillar.root }}/work/ca.key
    - CN: a CA
    - basicConstraints: critical, CA:true
    - keyUsage: critical, cRLSign, keyCertSign
    - days_valid: 3650
key:
  x509.private_key_managed:
    - name: {{ pillar.root }}/work/web.key
    - keysize: 2048
web:
  x509.certificate_managed:
    - name: {{ pillar.root }}/work/web.crt
    - private_key: {{ pillar.root }}/work/web.key
    - signing_private_key: {{ pillar.root }}/work/ca.key
    - signing_cert: {{ pillar.root }}/work/ca.crt
    - CN: web
    - subjectAltName: [dns: web.example.test, ip: 192.0.2.1]
    - extendedKeyUsage: serverAuth
    - days_valid: 100
    - days_remaining: 30
not-a-key:
  x509.private_key_managed:
    - name: {{ pillar.root }}/text
# The second run looks at what the first has left, and then takes it away.
seen:
  cmd.run:
    - name: |
        cd {{ pillar.root }}/work
        if [ -e ../seen ]; then rm -rf {{ pillar.root }}/work; else { openssl verify -CAfile ca.crt web.crt; openssl x509 -in web.crt -noout -subject -issuer -ext subjectAltName,extendedKeyUsage -nameopt RFC2253; } >../seen 2>&1; fi
