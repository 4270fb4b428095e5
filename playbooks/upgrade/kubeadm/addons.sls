# From 1.32 kubeadm installs any add-on that its configuration does not call disabled.
{%- from 'upgrade/kubeadm/addons.jinja' import removed_addons, can_disable %}
{%- for name, key in removed_addons.items() if can_disable %}

no-{{ name }}:
  kubeadm.config_updated:
    - set: {{ {key: {'disabled': true} } | json }}
{%- endfor %}
