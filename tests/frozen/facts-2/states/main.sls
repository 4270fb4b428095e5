app:
  group.present: []
  user.present: [groups: [app], shell: /bin/sh]
/etc/app.conf:
  file.managed: [contents: 'port 81', user: app]
/etc/systemd/system/app.service:
  file.managed: [contents: ['[Service]', ExecStart=/bin/sleep 1000, '[Install]', WantedBy=multi-user.target]]
nightly:
  cron.present: [name: /bin/true, hour: 3]
net.ipv4.ip_forward:
  sysctl.present: [value: 1]
bash: pkg.installed
settings:
  kubernetes.object_present:
    - manifest: {kind: ConfigMap, metadata: {name: app, namespace: default}, data: {port: '81'}}
running:
  service.running: [name: app, enable: true, watch: [file: /etc/app.conf]]
