needs:
  cgroup_v2: true
  kernel: '5.8'
dropped_kubelet_flags: [pod-infra-container-image]
faults:
  - from: [1.34.0, 1.34.99]
    to: [1.35.0, 1.35.0]
    reason: >-
      kubeadm 1.35.0 fails after the control plane has moved if /var/lib/kubelet/kubeadm-flags.env
      holds no flags (kubernetes/kubeadm#3279). Take a later patch
