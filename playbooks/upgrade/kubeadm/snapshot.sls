{%- from 'upgrade/kubeadm/map.jinja' import release, options %}
{%- from 'upgrade/kubeadm/host.jinja' import node, etcd_access %}

snapshot:
  etcd.snapshot:
    - name: {{ '%s/etcd-%s-%s-%s.db' | format(options.snapshots, node, release.source, release.started) | json }}
    {{- etcd_access() }}
