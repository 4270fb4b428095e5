extends: kubeadm
version: 1.32.x
from: '>=1.31.0, <1.33.0'
end_of_life: 2026-02-28
