extends: kubeadm
version: 1.28.x
from: '>=1.27.0, <1.29.0'
end_of_life: 2024-10-28
