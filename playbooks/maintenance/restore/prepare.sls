{%- from 'maintenance/map.jinja' import task, script %}
{%- from 'maintenance/restore/host.jinja' import member, work %}
{%- set peers = [] %}
{%- for each in task.members.values() %}
  {%- for url in each.peer_url.split(',') %}
    {%- do peers.append(each.name ~ '=' ~ url) %}
  {%- endfor %}
{%- endfor %}

snapshot:
  etcd.snapshot_uploaded:
    - name: {{ (work ~ '/etcd.db') | json }}
    - backup: {{ task.backup | json }}
    - identity: {{ task.identity | json }}
    - sha256: {{ task.sha256 | json }}
    - failhard: true

# With the revision bumped and marked compacted, every watch has to list again.
new-data: {{- script([
    'prepare', work, member.image, '--name', member.name, '--initial-advertise-peer-urls', member.peer_url,
    '--initial-cluster', peers | join(','), '--initial-cluster-token', 'restore-' ~ task.stamp,
    '--bump-revision', task.bump, '--mark-compacted']) }}
