extends: kubeadm
version: 1.32.x
from: '>=1.31.0, <1.33.0'
