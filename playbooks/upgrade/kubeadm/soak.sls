{%- from 'upgrade/kubeadm/map.jinja' import unless_allowed %}

still-healthy:
  kubernetes.healthy: {{- unless_allowed('unhealthy') }}
