{%- from 'maintenance/map.jinja' import script %}
{%- from 'maintenance/restore/host.jinja' import work, aside, others %}

start-control-plane: {{- script(['start', aside] + others) }}

api-server:
  kubeadm.api_ready:
    - times: 3
    - timeout: 300
    - failhard: true

uploaded-snapshot:
  file.absent:
    - name: {{ (work ~ '/etcd.db') | json }}
