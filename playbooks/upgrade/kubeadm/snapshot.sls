{%- from 'upgrade/kubeadm/map.jinja' import release, options, node %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}

snapshot:
  etcd.snapshot:
    - name: {{ '%s/etcd-%s-%s-%s.db' | format(options.snapshots, node, release.source, release.started) | json }}
    {{- etcd_access() }}
    - failhard: true
{%- if not opts.test %}

secrets:
  test.configurable_test_state:
    - changes: false
    - comment: the snapshot is taken
    - warnings: [{{ ("etcd's snapshot is in " ~ options.snapshots ~ ', and holds every Secret') | json }}]
{%- endif %}
