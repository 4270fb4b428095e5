extends: kubeadm
version: 1.38.x
from: '>=1.37.0, <1.39.0'
