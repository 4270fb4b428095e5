# A first run, which needs no root and no server. It writes only under one scratch folder.
{% set root = pillar.get('root') or '/tmp/saltern-quickstart-' ~ grains.get('uid', 'user') %}
{% set services = salt['pillar.get']('quickstart:services', {'web': 8080, 'metrics': 9100}) %}

scratch-folder:
  file.directory:
    - name: {{ root | json }}
    - makedirs: true

{% for service, port in services.items() %}
{{ service }}-config:
  file.managed:
    - name: {{ (root ~ '/' ~ service ~ '.conf') | json }}
    - source: salt://quickstart/service.conf.jinja
    - template: jinja
    - context:
        service: {{ service | json }}
        port: {{ port }}
    - require:
      - file: scratch-folder
    - onchanges_in:
      - cmd: reload
{% endfor %}

hosts-file:
  host.managed:
    - name: {{ (root ~ '/hosts') | json }}
    - backup_dir: {{ (root ~ '/backups') | json }}
    - entries:
        192.0.2.10: [api.example.test]
        '2001:db8::10': [api.example.test]
    - require:
      - file: scratch-folder

reload:
  cmd.run:
    - name: echo "reloaded at $(date)" | tee -a reloads.log
    - cwd: {{ root | json }}
