given:
  hosts:
    cp1:
      lookups:
        kubeadm.host: {root: true, control_plane: true, cert_dir: /etc/kubernetes/pki, api: {address: 192.0.2.11, port: 6443}}
    w1:
      lookups:
        kubeadm.host: {root: true, control_plane: false}
  effects:
    renew-certificates: {result: changed}
    restart-pods: {result: changed}
    api-server: {result: unchanged}
    served: {result: unchanged}
    certificates: {result: unchanged}

tests:
  only the control plane renews and restarts:
    runs:
      - orchestrate: certs
        idempotent: false
        expect:
          hosts:
            cp1: {changed: [renew-certificates, restart-pods]}
            w1: {changed: []}

  no pod restarts after a failed renewal:
    runs:
      - orchestrate: certs
        given:
          effects:
            renew-certificates: {result: failed}
        expect:
          failed: [renew-certificates]
          changed: []
