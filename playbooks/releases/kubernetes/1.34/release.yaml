extends: kubeadm
version: 1.34.x
from: '>=1.33.0, <1.35.0'
end_of_life: 2026-10-27
