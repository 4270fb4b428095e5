pause: '3.10'
config_versions: [v1beta3, v1beta4]
removed_kubeadm_gates: [EtcdLearnerMode]
