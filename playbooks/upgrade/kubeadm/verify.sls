{%- from 'upgrade/kubeadm/map.jinja' import release, options, on_hosts, unless_allowed %}

health:
  kubernetes.healthy:
    - timeout: {{ options.timeout }} {{- unless_allowed('unhealthy') }}

control-plane:
  salt.state: {{- on_hosts(release.control_plane.keys() | list) }}
    - sls: upgrade.kubeadm.verify_host
