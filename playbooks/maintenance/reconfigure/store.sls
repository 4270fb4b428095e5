# A ConfigMap gets its settings once every host that it is for has them.
{%- from 'maintenance/map.jinja' import task %}
{%- set settings, stored, warnings = pillar.kubeadm, salt['kubeadm.config'](), [] %}
{%- set flags = settings.get('extra_args') or {} %}
{%- set not_yet = '%s is not updated until a run includes every Node that uses it; this run leaves out ' ~ task.left_out | join(', ') | replace('%', '%%') %}

{%- if true in task.left_out.values() %}
  {%- do warnings.append(not_yet | format('kubeadm-config')) %}
{%- else %}

kubeadm-config:
  kubeadm.config_updated:
    - set: {{ (settings.get('config') or {}) | json }}
    - extra_args: {{ flags | json }}
{%- endif %}

{%- if task.left_out %}
  {%- do warnings.append(not_yet | format('kubelet-config')) %}
{%- else %}

kubelet-config:
  kubeadm.kubelet_config_updated:
    - set: {{ (settings.get('kubelet') or {}) | json }}
{%- endif %}

{#- Whoever deletes a flag's line expects the flag to go. #}
{%- for component, alias in [('apiServer', 'kube-apiserver'), ('controllerManager', 'kube-controller-manager'), ('scheduler', 'kube-scheduler'), ('etcd', 'etcd.local')] %}
  {%- set place = 'etcd:local' if component == 'etcd' else component %}
  {%- set given = stored | traverse(place ~ ':extraArgs', []) or [] %}
  {%- for name in (given if given is mapping else given | map(attribute='name') | unique) if name not in (flags.get(component) or flags.get(alias) or {}) %}
    {%- do warnings.append('the flag --%s of %s is not in the pillar, and is left in place; to remove it, set it to null' | format(name, component)) %}
  {%- endfor %}
{%- endfor %}
{%- if warnings %}

left-alone:
  test.configurable_test_state:
    - changes: false
    - comment: some settings stay as they are
    - warnings: {{ warnings | json }}
{%- endif %}
