kubelet_lag: 1
faults:
  - from: [1.28.0, 1.28.2]
    to: [1.28.3, 1.28.99]
    reason: >-
      kubeadm 1.28.0 to 1.28.2 wrote defaults into the manifest of etcd, so a later kubeadm waits for
      a new pod hash that never comes (kubernetes/kubeadm#2957). etcd is left as it is, with its
      certificates, until the next minor
    control_plane_flags: [--etcd-upgrade=false]
# For projects' copies of the checks that read these.
pause: '3.9'
config_versions: [v1beta3]
