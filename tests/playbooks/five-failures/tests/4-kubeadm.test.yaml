# The upgrade leaves the shared configuration stale.
given:
  products: {acme: 2.4.1}
  repository: {kubelet: [2.4.2]}
  objects:
    - {kind: ConfigMap, metadata: {name: kubeadm-config, namespace: kube-system}, data: {version: 2.4.1}}
runs:
  - upgrade: 2.4.2
    expect:
      objects:
        ConfigMap/kube-system/kubeadm-config: {data: {version: 2.4.2}}
