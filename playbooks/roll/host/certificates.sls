# On a control-plane host: offers the cluster's CAs to the new one, encrypted with a one-time key.
{% set cluster = salt['kubeadm.config']() %}
{% set init = {'apiVersion': cluster.apiVersion, 'kind': 'InitConfiguration',
               'certificateKey': pillar.rolling.join.certificate_key} %}

{# The file is private and short-lived. Standard input keeps the key off the command line. #}
upload-certs:
  cmd.run:
    - name: >-
        file=$(mktemp) && trap 'rm -f "$file"' EXIT && cat >"$file" &&
        kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config "$file"
    - stdin: {{ ((init | json) ~ '\n---\n' ~ (cluster | json) ~ '\n') | json }}
    - stdin_raw_newlines: true
