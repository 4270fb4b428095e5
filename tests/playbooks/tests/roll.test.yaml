# `saltern roll` gives these files `pillar.rolling`, from what the cloud says.
given:
  pillar:
    rolling:
      cloud: lab
      cluster: example
      peer: null
      options: {boot_timeout: 60, validation_timeout: 60}
      group: {role: node, join_config: null}
      server: {name: w2, addresses: [192.0.2.12]}
      join: {endpoint: '192.0.2.1:6443', token: abcdef.0123456789abcdef, ca_hash: 'sha256:00'}

tests:
  a server joins once:
    given:
      programs: {kubeadm: 1.34.3}
      effects:
        kubeadm-join:
          files: {/etc/kubernetes/kubelet.conf: true}
    runs:
      - apply: roll.host.join
        expect:
          changed: [kubeadm-join]
          states:
            kubeadm-join:
              name: {contains: kubeadm join, lacks: abcdef}

  a server with no kubeadm is refused:
    runs:
      - apply: roll.host.join
        expect: {error: the new server has no kubeadm}

  an image without cloud-init is not waited for:
    given:
      commands: {command -v cloud-init: false}
    runs:
      - apply: roll.host.booted
        expect: {changed: []}

  the sweep removes the Node and the token of a server that is gone:
    given:
      pillar:
        rolling: {nodes: [w1], tokens: [abcdef], ports: []}
      objects:
        - {kind: Node, metadata: {name: w1}}
        - {kind: Node, metadata: {name: w2}}
        - {kind: Secret, metadata: {name: bootstrap-token-abcdef, namespace: kube-system}}
    runs:
      - apply: roll.sweep
        expect:
          objects:
            Node/w1: false
            Node/w2: true
            Secret/kube-system/bootstrap-token-abcdef: false

  only the members of servers that are gone leave etcd:
    given:
      pillar:
        rolling:
          departed: {pattern: '^cp\d$', living: [cp1], names: [], addresses: []}
      lookups:
        etcd.members:
          - {id: a1, name: cp1, peer_urls: ['https://192.0.2.11:2380']}
          - {id: b2, name: cp2, peer_urls: ['https://[2001:db8::12]:2380']}
          - {id: c3, name: external, peer_urls: ['https://192.0.2.13:2380']}
      effects:
        etcd-member-b2: {result: changed}
    runs:
      - apply: roll.etcd.departed
        idempotent: false
        expect: {changed: [etcd-member-b2]}
