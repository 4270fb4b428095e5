{% set server %}- db_host: {{ pillar.root }}/socket
    - db_user: admin
    - maintenance_db: postgres
    - user: {{ salt['cmd.run']('id -un') }}{% endset %}
server:
  cmd.script:
    - source: salt://server.sh
    - args: start {{ pillar.root }}/socket
    - creates: {{ pillar.root }}/socket
app:
  postgres_user.present:
    - password: secret
    - createdb: true
    - groups: [readers]
    {{ server }}
old:
  postgres_user.present:
    - password: after
    {{ server }}
gone:
  postgres_user.absent:
    {{ server }}
new:
  postgres_database.present:
    - owner: app
    {{ server }}
kept:
  postgres_database.present:
    - owner: old
    {{ server }}
dropped:
  postgres_database.absent:
    {{ server }}
# The second run looks at what the first has left, and then takes it away.
stop:
  cmd.script:
    - source: salt://server.sh
    - args: stop {{ pillar.root }}/socket
    - onlyif: test -e {{ pillar.root }}/seen
seen:
  cmd.run:
    - name: >-
        psql -h {{ pillar.root }}/socket -U admin postgres -At -o {{ pillar.root }}/seen
        -c "SELECT rolname, rolcreatedb, rolcanlogin, pg_has_role(oid, 'readers', 'member') FROM pg_roles WHERE oid > 16000 ORDER BY 1"
        -c "SELECT datname, pg_get_userbyid(datdba) FROM pg_database WHERE oid > 16000 ORDER BY 1"
    - creates: {{ pillar.root }}/seen
