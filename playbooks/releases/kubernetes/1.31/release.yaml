extends: kubeadm
version: 1.31.x
from: '>=1.30.0, <1.32.0'
end_of_life: 2025-10-28
