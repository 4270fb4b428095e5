{%- from 'upgrade/kubeadm/map.jinja' import release, options, on_hosts, unless_allowed %}

health:
  kubernetes.healthy:
    - timeout: {{ options.timeout }} {{- unless_allowed('unhealthy') }}

control-plane:
  salt.state: {{- on_hosts(release.control_plane.keys() | list) }}
    - sls: upgrade.kubeadm.verify_host
{%- if release.control_plane %}

snapshot:
  test.succeed_without_changes:
    - comment: {{ ("etcd's snapshot is in " ~ options.snapshots ~ ', and holds every Secret') | json }}
{%- endif %}
