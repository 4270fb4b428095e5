extends: kubeadm
version: 1.33.x
from: '>=1.32.0, <1.34.0'
