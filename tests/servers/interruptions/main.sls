conf:
  file.managed: [name: /srv/app/app.conf, contents: new-conf, mode: '0640', user: admin]
/srv/app/notes:
  file.append: [text: new-note]
/srv/app/static:
  file.recurse: [source: salt://static, clean: true]
release:
  archive.extracted:
    - name: /srv/app/releases
    - source: /srv/release.tgz
    - source_hash: /srv/release.sha256
    - source_hash_update: true
    - clean: true
/srv/app/plugins:
  archive.extracted: [source: /srv/release.tgz, user: admin]
/srv/app/current:
  file.symlink: [target: releases/release]
# /home is another file system.
/home/data:
  file.rename: [source: /srv/app/data]
/srv/app/copy:
  file.copy: [source: /home/data, require: [/home/data]]
alpha:
  pkg.installed: [version: 1.1-1, refresh: false]
app:
  service.running:
    - watch: [conf, release, alpha]
