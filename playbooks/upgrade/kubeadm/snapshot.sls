{%- from 'upgrade/kubeadm/map.jinja' import release, options, node %}
{%- from 'upgrade/kubeadm/host.jinja' import etcd_access %}
{%- from 'maintenance/backup.jinja' import backup %}

snapshot:
  etcd.snapshot:
    - name: {{ '%s/etcd-%s-%s-%s.db' | format(options.snapshots, node, release.source, release.started) | json }}
    {{- etcd_access() }}
    - failhard: true

backup: {{- backup('%s/cluster-%s-%s-%s.tar' | format(options.snapshots, node, release.source, release.started)) }}
{%- if not opts.test %}

secrets:
  test.configurable_test_state:
    - changes: false
    - comment: the snapshot is taken
    - warnings: [{{ ("etcd's snapshot is in " ~ options.snapshots ~ ", and holds every Secret; the backup beside it also has the keys of the CAs") | json }}]
{%- endif %}
