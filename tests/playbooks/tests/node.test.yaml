given:
  hosts:
    cp1: {profile: debian-dual}
    w1: {profile: rocky-ipv6}

tests:
  every host names every peer, in both address families:
    runs:
      - apply: node
        expect:
          changed: [node-hosts-backups, node-etcd-backups, node-hosts-file, node-inventory]
          files:
            /etc/hosts: {contains: [localhost, "192.0.2.11\t\tcp1", "2001:db8::11\t\tcp1", "2001:db8::12\t\tw1"]}
            /var/backups/etcd: {mode: '0700'}
          objects:
            ConfigMap/kube-system/saltern-nodes:
              data:
                hosts: {contains: "2001:db8::12 w1"}

  a partial target drops no peer:
    runs:
      - apply: node.hosts
        target: w1
        expect:
          hosts:
            w1:
              files:
                /etc/hosts: {contains: cp1}
            cp1:
              files:
                /etc/hosts: {lacks: w1}

  a host with etcd's CA must be a member:
    runs:
      - apply: node.etcd
        given:
          hosts:
            cp1:
              files: {/etc/kubernetes/pki/etcd/ca.crt: true}
              effects:
                node-etcd-member: {result: failed}
        expect:
          hosts:
            cp1: {failed: [node-etcd-member]}
            w1: {failed: []}

  a misspelt setting is refused:
    given:
      pillar:
        node: {netwroks: []}
    runs:
      - apply: node
        expect: {error: "node:netwroks is unknown"}
