given:
  pillar: {root: /srv/quickstart}
runs:
  - apply: quickstart
    given:
      effects:
        reload: {}
    expect:
      changed: [scratch-folder, web-config, metrics-config, hosts-file, reload]
      files:
        /srv/quickstart/web.conf: {contains: listen = 8080}
        /srv/quickstart/hosts: {contains: ['192.0.2.10', '2001:db8::10']}
  - apply: quickstart
    given:
      pillar:
        quickstart: {services: {web: 81}}
    expect:
      changed: [web-config, reload]
      files:
        /srv/quickstart/web.conf: {contains: listen = 81}
