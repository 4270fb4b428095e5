{%- from 'upgrade/kubeadm/map.jinja' import release, options, node %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}

snapshot:
  etcd.snapshot:
    - name: {{ '%s/etcd-%s-%s-%s.db' | format(options.snapshots, node, release.source, release.started) | json }}
    {{- etcd_access() }}
