# Renews a kubeadm cluster's certificates over SSH alone, also once they have expired.
# Every host gets its new files before any pod restarts: a restarted etcd member would refuse
# its peers' expired ones, and its API server would never be ready.
failhard: true

renew:
  salt.state:
    - tgt: '*'
    - sls: certs.renew
    - batch: 1

restart:
  salt.state:
    - tgt: '*'
    - sls: certs.restart
    - batch: 1
    - restarts: the control-plane pods that are older than their certificates

verify:
  salt.state:
    - tgt: '*'
    - sls: certs.verify
