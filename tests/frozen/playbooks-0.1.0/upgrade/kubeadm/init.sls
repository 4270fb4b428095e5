# Upgrades a kubeadm cluster. Each id is a stage for --only, --until and hooks.
# With `failhard` a failure stops the run, while a plan goes on to show the rest.
{%- from 'upgrade/kubeadm/map.jinja' import release, options, on_hosts %}
{%- set control_plane = release.control_plane.keys() | list %}
{%- set pods = 'kube-apiserver, kube-controller-manager, kube-scheduler, and etcd if it is stacked and changes' %}

check:
  salt.runner:
    - name: state.orchestrate
    - mods: upgrade.kubeadm.check
    - failhard: true

snapshot:
  salt.state: {{- on_hosts(control_plane[:1]) }}
    - sls: upgrade.kubeadm.snapshot
    - failhard: true

fetch:
  salt.state:
    - tgt: '*'
    - sls: upgrade.kubeadm.fetch
    - failhard: true

network:
  test.succeed_without_changes:
    - comment: a hook on this stage upgrades the network plugin
    - failhard: true

first-control-plane:
  salt.state: {{- on_hosts(control_plane[:1]) }}
    - sls: upgrade.kubeadm.kubeadm
    - health: upgrade.kubeadm.gate
    - upgrades: control-plane
    - restarts: {{ pods }}
    - irreversible: {{ ('kubeadm does not downgrade; the way back is the snapshot in ' ~ options.snapshots) | json }}
    - failhard: true

# The other hosts' kubeadm reads the version from here.
kubeadm-config:
  kubeadm.config_fits:
    - version: {{ release.version }}
    - timeout: {{ [options.timeout, 60] | min or 1 }}
    - advice: {{ ('Run `kubeadm upgrade apply --force v' ~ release.version ~ '` on the first control-plane host, and resume.') | json }}
    - failhard: true

other-control-planes:
  salt.state: {{- on_hosts(control_plane[1:]) }}
    - sls: upgrade.kubeadm.kubeadm
    - health: upgrade.kubeadm.gate
    - batch: 1
    - upgrades: control-plane
    - restarts: {{ pods }}; after the last, kube-proxy and CoreDNS
    - failhard: true

control-plane-kubelets:
  salt.state: {{- on_hosts(control_plane) }}
    - phases:
      - [upgrade.kubeadm.order, upgrade.kubeadm.cordon]
      - upgrade.kubeadm.drain
      - [upgrade.kubeadm.kubelet, upgrade.kubeadm.gate]
      - upgrade.kubeadm.uncordon
    - batch: 1
    - upgrades: kubelet
    - takes_version: true
    - restarts: the kubelet{{ ', every pod that the drain moves,' if options.drain }} and perhaps the static pods
    - failhard: true

workers:
  salt.state: {{- on_hosts(control_plane, others=true) }}
    - phases:
      - [upgrade.kubeadm.order, upgrade.kubeadm.kubeadm]
      - upgrade.kubeadm.cordon
      - upgrade.kubeadm.drain
      - upgrade.kubeadm.kubelet
      - upgrade.kubeadm.uncordon
    - canary: {{ options.canary | json }}
    - batch: {{ options.batch | json }}
    - upgrades: kubelet
    - takes_version: true
    - restarts: the kubelet{{ ', and every pod that the drain moves' if options.drain }}
    - failhard: true

verify:
  salt.runner:
    - name: state.orchestrate
    - mods: upgrade.kubeadm.verify
