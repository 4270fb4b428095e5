{%- from 'maintenance/map.jinja' import task %}
{%- if task.control_plane %}
  {%- set config = salt['kubeadm.config']() %}
  {%- if not config.get('controlPlaneEndpoint') %}
    {{ raise('a second control-plane host needs a controlPlaneEndpoint in kubeadm-config') }}
  {%- endif %}
  {#- kubeadm copies none of these. A file with no type is made as an empty folder. #}
  {%- for component in ['apiServer', 'controllerManager', 'scheduler'] %}
    {%- for volume in config | traverse(component ~ ':extraVolumes', []) if not volume.get('pathType', '').endswith('OrCreate') %}

{{ (component ~ '-volume-' ~ volume.name) | json }}:
  file.exists:
    - name: {{ volume.hostPath | json }}
    - failhard: true
    {%- endfor %}
  {%- endfor %}
{%- endif %}

kubernetes-packages:
  pkg.installed:
    - pkgs:
{%- for name in ['kubeadm', 'kubelet', 'kubectl'] %}
      - {{ name }}: '{{ task.version }}-*'
{%- endfor %}
    - disableexcludes: all
    - {{ 'hold' if grains['os_family'] == 'Debian' else 'update_holds' }}: true
    - failhard: true

kubelet: service.enabled
