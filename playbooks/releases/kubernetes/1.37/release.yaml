extends: kubeadm
version: 1.37.x
from: '>=1.36.0, <1.38.0'
end_of_life: 2027-10-28
