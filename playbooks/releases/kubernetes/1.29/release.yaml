extends: kubeadm
version: 1.29.x
from: '>=1.28.0, <1.30.0'
end_of_life: 2025-02-28
