# What kubeadm itself puts in the control plane's manifests. Anything else there comes from
# kubeadm-config, from a patch, or from an edit that an upgrade erases.
# A flag has its values here unless they differ from cluster to cluster.
flags:
  kube-apiserver:
    advertise-address:
    allow-privileged: 'true'
    authorization-mode: Node,RBAC
    client-ca-file:
    enable-admission-plugins: NodeRestriction
    enable-bootstrap-token-auth: 'true'
    etcd-cafile:
    etcd-certfile:
    etcd-keyfile:
    etcd-servers:
    kubelet-client-certificate:
    kubelet-client-key:
    kubelet-preferred-address-types: InternalIP,ExternalIP,Hostname
    proxy-client-cert-file:
    proxy-client-key-file:
    requestheader-allowed-names: front-proxy-client
    requestheader-client-ca-file:
    requestheader-extra-headers-prefix: X-Remote-Extra-
    requestheader-group-headers: X-Remote-Group
    requestheader-username-headers: X-Remote-User
    secure-port:
    service-account-issuer:
    service-account-key-file:
    service-account-signing-key-file:
    service-cluster-ip-range:
    tls-cert-file:
    tls-private-key-file:
  kube-controller-manager:
    allocate-node-cidrs: 'true'
    authentication-kubeconfig:
    authorization-kubeconfig:
    bind-address: 127.0.0.1
    client-ca-file:
    cluster-cidr:
    cluster-name:
    cluster-signing-cert-file:
    cluster-signing-key-file:
    controllers: '*,bootstrapsigner,tokencleaner'
    kubeconfig:
    leader-elect: 'true'
    requestheader-client-ca-file:
    root-ca-file:
    service-account-private-key-file:
    service-cluster-ip-range:
    use-service-account-credentials: 'true'
  kube-scheduler:
    authentication-kubeconfig:
    authorization-kubeconfig:
    bind-address: 127.0.0.1
    kubeconfig:
    leader-elect: 'true'
  etcd:
    advertise-client-urls:
    cert-file:
    client-cert-auth: 'true'
    data-dir:
    experimental-initial-corrupt-check: 'true'
    experimental-watch-progress-notify-interval: 5s
    feature-gates: InitialCorruptCheck=true
    initial-advertise-peer-urls:
    initial-cluster:
    initial-cluster-state:
    key-file:
    listen-client-urls:
    listen-metrics-urls: [http://127.0.0.1:2381, 'http://[::1]:2381']
    listen-peer-urls:
    name:
    peer-cert-file:
    peer-client-cert-auth: 'true'
    peer-key-file:
    peer-trusted-ca-file:
    snapshot-count: '10000'
    trusted-ca-file:
    watch-progress-notify-interval: 5s

volumes:
  - ca-certs
  - etc-ca-certificates
  - etc-pki
  - etc-pki-ca-trust
  - etc-pki-tls-certs
  - etcd-certs
  - etcd-certs-0
  - etcd-certs-1
  - etcd-certs-2
  - etcd-data
  - flexvolume-dir
  - k8s-certs
  - kubeconfig
  - usr-local-share-ca-certificates
  - usr-share-ca-certificates
