# Updates each host's packages but Kubernetes' own, and reboots those that are due.
{%- from 'maintenance/map.jinja' import task, on_hosts %}
{%- set phases = ['maintenance.patch.update', 'maintenance.patch.drain', 'maintenance.patch.reboot', 'maintenance.patch.back'] %}

check:
  kubernetes.healthy:
    - failhard: true

control-plane:
  salt.state: {{- on_hosts(task.control_plane) }}
    - phases: {{ phases | json }}
    - batch: 1
    - restarts: the host, if a reboot is due

workers:
  salt.state: {{- on_hosts(task.workers) }}
    - phases: {{ phases | json }}
    - canary: 1
    - batch: {{ task.batch | json }}
    - batch_filter: kubernetes.drainable_together
    - restarts: the host, if a reboot is due
