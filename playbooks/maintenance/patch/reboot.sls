{%- from 'maintenance/patch/host.jinja' import node, always_reboot %}

# Only a Node that was drained for it is rebooted.
{%- if (salt['kubernetes.get']('Node', node) or {}) | traverse('spec:unschedulable', false) or opts.test %}
reboot:
  system.reboot:
    - only_on_pending_reboot: {{ (not always_reboot) | json }}
{%- endif %}
