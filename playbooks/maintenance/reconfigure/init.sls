# Takes `pillar.kubeadm` to the cluster. It is stored last, so that no later upgrade meets what did not work.
{%- from 'maintenance/map.jinja' import task, on_hosts %}
{%- set kubelet = ['maintenance.reconfigure.kubelet', 'maintenance.patches'] %}

check:
  salt.state: {{- on_hosts(task.control_plane + task.workers) }}
    - sls: maintenance.reconfigure.check

control-plane:
  salt.state: {{- on_hosts(task.control_plane) }}
    - sls: maintenance.reconfigure.control_plane
    - health: maintenance.reconfigure.gate
    - batch: 1
    - restarts: the static pods whose manifests change

control-plane-kubelets:
  salt.state: {{- on_hosts(task.control_plane) }}
    - phases: {{ kubelet | json }}
    - health: maintenance.reconfigure.gate
    - batch: 1
    - restarts: the kubelet, if its configuration changes

workers:
  salt.state: {{- on_hosts(task.workers) }}
    - phases: {{ kubelet | json }}
    - canary: 1
    - batch: {{ task.batch | json }}
    - restarts: the kubelet, if its configuration changes

store:
  salt.state: {{- on_hosts((task.control_plane + task.workers)[:1]) }}
    - sls: maintenance.reconfigure.store
