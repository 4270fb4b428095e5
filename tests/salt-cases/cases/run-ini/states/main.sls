set:
  ini.options_present:
    - name: {{ pillar.root }}/app.ini
    - sections:
        main: {port: 8080, user: app, tls: true}
        log: {level: info}
unset:
  ini.options_absent:
    - name: {{ pillar.root }}/app.ini
    - sections:
        main: [old, never]
drop:
  ini.sections_absent:
    - name: {{ pillar.root }}/app.ini
    - sections: [gone]
strict:
  ini.options_present:
    - name: {{ pillar.root }}/strict.ini
    - strict: true
    - sections:
        top: 1
        main: {port: 80}
