extends: kubeadm
version: 1.31.x
from: '>=1.30.0, <1.32.0'
