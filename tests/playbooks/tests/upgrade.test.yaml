given:
  kubernetes: 1.33.4
  packages: {kubeadm: 1.33.4-1.1, kubelet: 1.33.4-1.1}
  repository:
    kubeadm: [1.34.3-1.1, 1.33.4-1.1]
    kubelet: [1.34.3-1.1, 1.33.4-1.1]
  hosts:
    cp1:
      lookups:
        kubeadm.host: &control-plane
          root: true
          control_plane: true
          paths: {kubeadm: /usr/bin/kubeadm}
          manager: apt
          packages: [kubeadm, kubelet]
          etcd: null
          local_etcd: true
          etcd_version: 3.5.32
          proxy: {}
    w1:
      lookups:
        kubeadm.host: {<<: *control-plane, control_plane: false, local_etcd: false}
  objects:
    - kind: Node
      metadata: {name: cp1, labels: {node-role.kubernetes.io/control-plane: ''}}
      status:
        addresses: [{type: InternalIP, address: 192.0.2.11}]
        nodeInfo: {kubeletVersion: v1.33.4}
    - kind: Node
      metadata: {name: w1}
      status:
        addresses: [{type: InternalIP, address: 192.0.2.12}]
        nodeInfo: {kubeletVersion: v1.33.4}

tests:
  a worker gets the new kubelet, and takes pods again:
    runs:
      - upgrade: {to: 1.34.3, from: 1.33.4}
        only: [workers]
        idempotent: false
        expect:
          changed: []
