certificates:
  kubeadm.certificates_valid: []
