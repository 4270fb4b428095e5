# What a release with `extends: kubeadm` has, unless it says otherwise.
product: kubernetes
orchestration: upgrade.kubeadm
hosts: nodes
check: check
checks_ahead: true
offered: kubeadm.versions
worker_lag: 3
given: releases/kubeadm-given.yaml
# The older of the kubelet and the API server.
observe: >-
  PATH=$PATH:/usr/local/bin:/opt/bin;
  { kubelet --version; grep -s ' image: ' /etc/kubernetes/manifests/kube-apiserver.yaml; } |
  grep -o '[ :]v1\.[0-9]*\.[0-9]*' | cut -c 3- | sort -t . -k 2,2n -k 3,3n | head -n 1

stages:
  check: makes the checks above again
  snapshot: saves etcd to this machine, in the folder that the option `snapshots` names
  fetch: fetches the packages and images, and installs kubeadm
  preflight: tries the flags on the new images, kubeadm's own preflight, and each later gate
  network: does nothing, but for a hook that upgrades the network plugin
  addons: marks a removed kube-proxy or CoreDNS as disabled, so that it stays removed
  etcd-patch: takes etcd to the patch that the option `etcd_patch` names
  first-control-plane: runs `kubeadm upgrade apply`, and waits for that API server and for etcd
  kubeadm-config: confirms that the ConfigMap has the new version
  other-control-planes: runs `kubeadm upgrade node`, and waits for that API server and for etcd
  control-plane-kubelets: cordons, drains, replaces the kubelet and uncordons
  worker-config: runs `kubeadm upgrade node` on the workers whose kubelet waits for a later minor
  taint-workers: has pods prefer the Nodes that have had their turn
  workers: runs `kubeadm upgrade node`, cordons, drains, replaces the kubelet and uncordons
  verify: checks the cluster's health and the certificates

options:
  batch:
    about: workers at a time after the canary, or a share of them
    default: 10%
  canary:
    about: workers that go first
    default: '1'
  batch_by:
    about: a Node label, such as topology.kubernetes.io/zone, of which each batch has one value
    default: ''
  soak:
    about: seconds to wait after each batch of workers, after which the cluster must be healthy
    default: 0
  taint:
    about: whether the workers that wait for their turn get a PreferNoSchedule taint
    default: true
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
    about: the problems to ignore
    default: []
    choices:
      - bare-pods
      - emptydir
      - blocked-drains
      - lost-edits
      - kubelet-edits
      - addon-edits
      - etcd-version
      - unsupported-hosts
      - removed-apis
      - unhealthy
      - images
      - disk
      - certificates
  allow_emptydir:
    about: the pods whose emptyDir data may be lost, as NAMESPACE, NAMESPACE/NAME or LABEL=VALUE
    default: []
  allow_budgets:
    about: NAMESPACE/NAME of budgets that are lifted during a drain, as by an operator
    default: []
  etcd_patch:
    about: a tag of etcd's image, such as 3.5.32-0, that each member gets before kubeadm runs
    default: []
  drain:
    about: whether a Node is drained before its kubelet is replaced
    default: true
  os_patch:
    about: whether each host gets its OS updates, and any reboot that is due, while its Node is drained
    default: false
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
  kubeadm_apply_flags:
    about: more flags for `kubeadm upgrade apply` alone
    default: []
