# What a release with `extends: kubeadm` has, unless it says otherwise.
product: kubernetes
orchestration: upgrade.kubeadm
hosts: nodes
check: check
# The older of the kubelet and the API server.
observe: >-
  PATH=$PATH:/usr/local/bin:/opt/bin;
  { kubelet --version; grep -s ' image: ' /etc/kubernetes/manifests/kube-apiserver.yaml; } |
  grep -o '[ :]v1\.[0-9]*\.[0-9]*' | cut -c 3- | sort -t . -k 2,2n -k 3,3n | head -n 1

options:
  batch:
    about: workers at a time after the canary, or a share of them
    default: 10%
  canary:
    about: workers that go first
    default: '1'
  folder:
    about: a folder on this machine with the programs and images, in place of apt or dnf and a registry
    default: ''
  snapshots:
    about: the folder on this machine for etcd's snapshot
    default: ~/saltern-snapshots
  patches:
    about: the folder of kubeadm's patches, on the hosts that have it
    default: /etc/kubernetes/patches
  allow:
    about: the problems to go past
    default: []
    choices:
      - bare-pods
      - emptydir
      - blocked-drains
      - lost-edits
      - removed-apis
      - unhealthy
      - images
      - disk
      - certificates
  drain:
    about: whether a Node is drained before its kubelet is replaced
    default: true
  drain_timeout:
    about: seconds to wait for a drain
    default: 600
  delete_pods:
    about: NAMESPACE/NAME of pods that a drain deletes, whatever their budgets say
    default: []
    needs_reason: true
  timeout:
    about: seconds to wait for an API server, etcd or a kubelet
    default: 300
  ready_times:
    about: how many times in a row an API server must be ready, a second apart
    default: 10
  kubeadm_flags:
    about: more flags for `kubeadm upgrade`
    default: []
