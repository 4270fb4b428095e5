pause: 3.10.1
config_versions: [v1beta3, v1beta4]
removed_kubelet_flags:
  cloud-config: remove it, since only an external cloud controller reads that file
  register-schedulable: use `registerWithTaints` in the kubelet's configuration
faults:
  - from: [1.33.0, 1.33.99]
    to: [1.34.0, 1.34.99]
    reason: >-
      kubeadm takes a stacked etcd from 3.5 to 3.6. Before 3.5.26, a member that was removed long ago
      may come back then and cost quorum, so if members were ever replaced, take the newest 1.33 first
