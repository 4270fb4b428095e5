{% from 'node/map.jinja' import node %}

{% for subject in ['hosts', 'etcd'] %}
node-{{ subject }}-backups:
  file.directory:
    - name: {{ (node.backup_dir ~ '/' ~ subject) | json }}
    - makedirs: true
    - mode: '0700'
{% endfor %}
