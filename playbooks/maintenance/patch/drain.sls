{%- from 'maintenance/map.jinja' import task, etcd_access, drain_rules %}
{%- from 'maintenance/patch/host.jinja' import host, node %}
{%- if task.always_reboot or salt['system.reboot_due']() %}
  {%- if host.local_etcd %}

# A member may go only while all the others can vote.
etcd-before:
  etcd.healthy: {{- etcd_access(host.etcd) }}
    - timeout: 300
    - failhard: true
  {%- endif %}

drain:
  kubernetes.node_drained: {{- drain_rules(node) }}
{%- endif %}
