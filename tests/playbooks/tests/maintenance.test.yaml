given:
  kubernetes: 1.33.4
  hosts:
    cp1:
      lookups:
        kubeadm.host: &control-plane
          root: true
          control_plane: true
          paths: {kubeadm: /usr/bin/kubeadm}
          cert_dir: /srv/pki
          manager: apt
          packages: [kubelet]
          etcd: {endpoints: ['https://127.0.0.1:2379']}
          local_etcd: true
  objects:
    - {kind: Node, metadata: {name: cp1}}
    - {kind: Node, metadata: {name: dead}}

tests:
  a backup changes nothing on its host:
    given:
      pillar:
        maintenance: {out: a.tar, recipients: [], addresses: {}}
      effects:
        backup: {result: unchanged}
    runs:
      - apply: maintenance.backup
        expect: {changed: []}

  a restore stops nothing if the new data cannot be made:
    given:
      pillar:
        maintenance:
          backup: a.tar
          identity: null
          sha256: abc
          stamp: now
          bump: 1
          warnings: []
          members:
            cp1: {name: cp1, peer_url: 'https://192.0.2.1:2380', data_dir: /var/lib/etcd, image: etcd}
          etcd: {cp1: {}}
      effects:
        snapshot: {result: changed}
        new-data: {result: failed}
    runs:
      - orchestrate: maintenance.restore
        expect:
          failed: [new-data]
          changed: [snapshot, new-data]

  no alarm is disarmed while a member is still full:
    given:
      pillar:
        maintenance: {hosts: [cp1]}
      effects:
        defragment: {result: failed}
    runs:
      - orchestrate: maintenance.defrag
        expect:
          failed: [defragment]
          changed: []

  a dead worker's Node is deleted, and no host is reset:
    given:
      pillar:
        maintenance: {node: dead, host: null, control_plane: false, force: false}
      effects:
        drain: {result: unchanged}
    runs:
      - orchestrate: maintenance.remove
        idempotent: false
        expect:
          changed: [node]

  a patch holds the packages of Kubernetes:
    given:
      pillar:
        maintenance: {nodes: {cp1: cp1}}
      packages: {kubeadm: 1.33.4-1.1, kubelet: 1.33.4-1.1}
      effects:
        updates: {result: unchanged}
    runs:
      - apply: maintenance.patch.update
        expect:
          changed: [hold-kubernetes]

  a new host gets the cluster's version, not the latest:
    given:
      pillar:
        maintenance: {version: 1.33.4, control_plane: false}
      repository:
        kubeadm: &offered [1.33.5-1.1, 1.33.4-1.1]
        kubelet: *offered
        kubectl: *offered
    runs:
      - apply: maintenance.add.install
        expect:
          packages: {kubeadm: 1.33.4-1.1, kubelet: 1.33.4-1.1, kubectl: 1.33.4-1.1}
