dashboard: ingress.present
