failhard: true
{%- from 'maintenance/etcd.jinja' import access_arguments %}
{%- from 'maintenance/patch/host.jinja' import host, node %}
{%- if host.control_plane %}

api-server:
  kubeadm.api_ready:
    - leaders: true
    - timeout: 600

etcd-after:
  etcd.healthy: {{- access_arguments(host.etcd) }}
    - timeout: 300
{%- endif %}

# A Ready from before the reboot has the old boot id.
ready:
  kubernetes.wait:
    - name: {{ node | json }}
    - condition: Ready
    - fields:
        status:nodeInfo:bootID: {{ salt['cmd.run']('cat /proc/sys/kernel/random/boot_id') | json }}
    - timeout: 600
