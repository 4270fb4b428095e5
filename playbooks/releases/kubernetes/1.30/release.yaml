extends: kubeadm
version: 1.30.x
from: '>=1.29.0, <1.31.0'
end_of_life: 2025-06-28
