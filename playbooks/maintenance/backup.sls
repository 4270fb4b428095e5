{%- from 'maintenance/map.jinja' import task %}
{%- from 'maintenance/backup.jinja' import backup %}

backup: {{- backup(task.out, task.recipients, task.addresses) }}
{%- if not task.recipients %}

keys:
  test.configurable_test_state:
    - changes: false
    - comment: the backup is not encrypted
    - warnings: ["the backup holds every Secret and the keys of the CAs; --recipient encrypts it"]
{%- endif %}
