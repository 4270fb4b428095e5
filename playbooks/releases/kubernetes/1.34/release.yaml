extends: kubeadm
version: 1.34.x
from: '>=1.33.0, <1.35.0'
