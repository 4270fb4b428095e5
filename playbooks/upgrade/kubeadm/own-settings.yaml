# kubeadm itself is asked what it writes. This is for a project's copy of check_host.sls that imports it.
flags: {}
volumes: []
