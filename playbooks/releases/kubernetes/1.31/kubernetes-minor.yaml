pause: '3.10'
config_versions: [v1beta3, v1beta4]
removed_kubeadm_gates: [UpgradeAddonsBeforeControlPlane]
removed_kubelet_flags:
  iptables-drop-bit: remove it
  iptables-masquerade-bit: remove it
  keep-terminated-pod-volumes: remove it
