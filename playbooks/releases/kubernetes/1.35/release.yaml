extends: kubeadm
version: 1.35.x
from: '>=1.34.0, <1.36.0'
end_of_life: 2027-02-28
