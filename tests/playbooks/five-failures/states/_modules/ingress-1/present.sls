/etc/ingress.yaml: file.managed
