extends: kubeadm
version: 1.36.x
from: '>=1.35.0, <1.37.0'
end_of_life: 2027-06-28
