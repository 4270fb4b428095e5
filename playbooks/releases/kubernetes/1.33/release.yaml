extends: kubeadm
version: 1.33.x
from: '>=1.32.0, <1.34.0'
end_of_life: 2026-06-28
