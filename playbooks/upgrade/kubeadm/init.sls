# Upgrades a kubeadm cluster. Each id is a stage for --only, --until and hooks.
# With `failhard` a failure stops the run, while a plan goes on to show the rest.
failhard: true
{%- from 'upgrade/kubeadm/map.jinja' import release, options, on_hosts %}
{%- set control_plane = release.control_plane.keys() | list %}
{%- set pods = 'kube-apiserver, kube-controller-manager, kube-scheduler, and etcd if it is stacked and changes' %}
{%- if options.get('os_patch') and not options.drain %}{{ raise('the option os_patch reboots hosts, so it needs drain=true') }}{% endif %}
{%- macro os_patch() %}
  {%- for phase in ['update', 'reboot', 'ready'] if options.get('os_patch') %}
      - maintenance.patch.{{ phase }}
  {%- endfor %}
{%- endmacro %}
{%- set reboot = '; the host, if a reboot is due' if options.get('os_patch') else '' %}

check:
  salt.runner:
    - name: state.orchestrate
    - mods: upgrade.kubeadm.check

snapshot:
  salt.state: {{- on_hosts(control_plane[:1]) }}
    - sls: upgrade.kubeadm.snapshot

fetch:
  salt.state:
    - tgt: '*'
    - sls: upgrade.kubeadm.fetch

preflight:
  salt.state:
    - tgt: '*'
    - sls: upgrade.kubeadm.preflight

network:
  test.succeed_without_changes:
    - comment: to upgrade the network plugin, add a hook to this stage

addons:
  salt.state: {{- on_hosts(control_plane[:1]) }}
    - sls: upgrade.kubeadm.addons

etcd-patch:
  salt.state: {{- on_hosts(control_plane if options.etcd_patch else []) }}
    - sls: upgrade.kubeadm.etcd_patch
    - batch: 1
    - restarts: etcd, if it is stacked and at an earlier patch of that minor

first-control-plane:
  salt.state: {{- on_hosts(control_plane[:1]) }}
    - sls: upgrade.kubeadm.kubeadm
    - health: upgrade.kubeadm.gate
    - upgrades: control-plane
    - restarts: {{ pods }}
    - irreversible: kubeadm does not downgrade, so the only way back is to restore a snapshot of etcd

# The other hosts' kubeadm reads the version from here.
kubeadm-config:
  kubeadm.config_fits:
    - version: {{ release.version }}
    - timeout: {{ [options.timeout, 60] | min or 1 }}
    - advice: {{ ('Run `kubeadm upgrade apply --force v' ~ release.version ~ '` on the first control-plane host, and resume.') | json }}

other-control-planes:
  salt.state: {{- on_hosts(control_plane[1:]) }}
    - sls: upgrade.kubeadm.kubeadm
    - health: upgrade.kubeadm.gate
    - batch: 1
    - upgrades: control-plane
    - restarts: {{ pods }}; after the last, kube-proxy and CoreDNS

control-plane-kubelets:
  salt.state: {{- on_hosts(control_plane) }}
    - phases:
      - [upgrade.kubeadm.order, upgrade.kubeadm.cordon]
      - upgrade.kubeadm.drain
      - [upgrade.kubeadm.kubelet, upgrade.kubeadm.gate]
      {{- os_patch() }}
      - upgrade.kubeadm.uncordon
    - batch: 1
    - upgrades: kubelet
    - takes_version: true
    - restarts: the kubelet{{ ', every pod that the drain moves,' if options.drain }} and perhaps the static pods{{ reboot }}
{%- if release.next %}

worker-config:
  salt.state: {{- on_hosts(control_plane, others=true) }}
    - sls: upgrade.kubeadm.worker_config
    - canary: {{ options.canary | json }}
{%- endif %}

taint-workers:
  salt.state: {{- on_hosts(control_plane, others=true) if options.taint and options.drain else on_hosts([]) }}
    - sls: upgrade.kubeadm.taint

workers:
  salt.state: {{- on_hosts(control_plane, others=true) }}
    - phases:
      - [upgrade.kubeadm.order, upgrade.kubeadm.kubeadm]
      - upgrade.kubeadm.cordon
      - upgrade.kubeadm.drain
      - upgrade.kubeadm.kubelet
      {{- os_patch() }}
      - [upgrade.kubeadm.untaint, upgrade.kubeadm.uncordon]
    - canary: {{ options.canary | json }}
    - batch: {{ options.batch | json }}
    - batch_by: {{ options.batch_by | json }}
{%- if options.drain %}
    - batch_filter: kubernetes.drainable_together
{%- endif %}
{%- if options.soak %}
    - soak: {{ options.soak }}
    - health: upgrade.kubeadm.soak
{%- endif %}
    - upgrades: kubelet
    - takes_version: true
    - restarts: the kubelet{{ ', and every pod that the drain moves' if options.drain }}{{ reboot }}

verify:
  salt.runner:
    - name: state.orchestrate
    - mods: upgrade.kubeadm.verify
