# Joins a host that has an OS, a container runtime and Kubernetes' package repository.
{%- from 'maintenance/map.jinja' import task, on_hosts %}
{%- from 'roll/steps.jinja' import rolling, secret_absent %}

install:
  salt.state: {{- on_hosts([task.host]) }}
    - sls: [maintenance.add.install, maintenance.patches]

hosts-files:
  salt.state:
    - tgt: '*'
    - sls: maintenance.add.hosts_file
    - failhard: true

certificates:
  salt.state: {{- on_hosts([task.peer] if task.control_plane else []) }}
    - sls: maintenance.add.certificates

join:
  salt.state: {{- on_hosts([task.host]) }}
    - sls: [maintenance.add.token, roll.host.join]

ready:
  kubernetes.wait:
    - name: {{ task.node | json }}
    - timeout: 600
    - failhard: true

control-plane:
  salt.state: {{- on_hosts([task.host] if task.control_plane else []) }}
    - sls: maintenance.add.control_plane

{{ secret_absent('token-gone', 'bootstrap-token-' ~ rolling.join.token_id) }}
{%- if task.control_plane %}

{{ secret_absent('certificates-gone', 'kubeadm-certs') }}
{%- endif %}
