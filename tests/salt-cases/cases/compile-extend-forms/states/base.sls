by-name:
  file.managed:
    - name: /srv/a
other-function:
  file.managed:
    - name: /srv/b
listed:
  file.directory:
    - names: [/srv/c, /srv/d]
gains-a-module:
  test.nop:
    - require_in:
      - file: by-name
