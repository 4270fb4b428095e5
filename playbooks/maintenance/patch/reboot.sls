{%- from 'maintenance/patch/host.jinja' import node %}

# Only a Node that was drained for it is rebooted.
{%- if (salt['kubernetes.get']('Node', node) or {}) | traverse('spec:unschedulable', false) or opts.test %}
reboot:
  system.reboot:
    - only_on_pending_reboot: {{ (not salt['pillar.get']('maintenance:always_reboot', false)) | json }}
{%- endif %}
