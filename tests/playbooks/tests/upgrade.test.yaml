given:
  kubernetes: 1.33.4
  products: {kubernetes: 1.33.4}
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
          paths: {kubeadm: /usr/bin/kubeadm, kubelet: /usr/bin/kubelet, kubectl: null}
          cert_dir: /etc/kubernetes/pki
          manager: apt
          packages: [kubeadm, kubelet]
          etcd: {endpoints: ['https://127.0.0.1:2379']}
          local_etcd: true
          etcd_version: 3.5.32
          proxy: {}
    w1:
      lookups:
        kubeadm.host: {<<: *control-plane, control_plane: false, local_etcd: false}
  objects:
    - kind: ConfigMap
      metadata: {name: kubeadm-config, namespace: kube-system}
      data:
        ClusterConfiguration: |
          apiVersion: kubeadm.k8s.io/v1beta4
          kubernetesVersion: v1.33.4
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

  effects:
    api-servers-first: {result: unchanged}
    etcd-before: {result: unchanged}
    api-server: {result: unchanged}
    etcd-after: {result: unchanged}
    fetch-kubeadm: {result: changed}
    fetch-packages: {result: changed}
    fetch-images: {result: changed}
    kubeadm-upgrade: {}
    restart-kubelet: {result: changed}

tests:
  the repository moves to the new minor, and only kubeadm is installed:
    given:
      files:
        /etc/apt/sources.list.d/kubernetes.list: deb https://pkgs.k8s.io/core:/stable:/v1.33/deb/ /
    runs:
      - upgrade: 1.34.3
        only: [fetch]
        expect:
          packages: {kubeadm: 1.34.3-1.1, kubelet: 1.33.4-1.1}
          files:
            /etc/apt/sources.list.d/kubernetes.list: {contains: 'v1.34/deb'}

  a removed kube-proxy stays removed:
    runs:
      - upgrade: 1.34.3
        only: [addons]
        expect:
          objects:
            ConfigMap/kube-system/kubeadm-config:
              data:
                ClusterConfiguration: {contains: "proxy:\n  disabled: true"}

  the first control-plane host applies the new version:
    runs:
      - upgrade: 1.34.3
        only: [first-control-plane]
        expect:
          hosts:
            cp1:
              states:
                kubeadm-upgrade:
                  name: {contains: kubeadm upgrade apply v1.34.3 --yes}
            w1: {changed: []}

  a worker gets the new kubelet, and takes pods again:
    runs:
      - upgrade: 1.34.3
        only: [taint-workers, workers]
        expect:
          hosts:
            w1:
              changed: [taint, keep-kubeadm, kubeadm-upgrade, cordon, install-kubelet, restart-kubelet, untaint, uncordon]
              packages: {kubelet: 1.34.3-1.1}
              states:
                kubeadm-upgrade: {name: /usr/bin/kubeadm upgrade node}
            cp1:
              packages: {kubelet: 1.33.4-1.1}
          objects:
            Node/w1:
              spec: {unschedulable: null, taints: []}

  no kubelet moves before the API servers:
    runs:
      - upgrade: 1.34.3
        only: [workers]
        given:
          effects:
            api-servers-first: {result: failed}
        expect:
          failed: [api-servers-first]
          packages: {kubelet: 1.33.4-1.1}
