nodes:
  salt.state:
    - tgt: '*'
    - sls: new_kubelet
    - takes_version: true

settings:
  kubernetes.object_present:
    - manifest:
        kind: ConfigMap
        metadata: {name: kubeadm-config, namespace: kube-system}
        data: {dns: coredns}
