include:
  - base
extend:
  /srv/a:
    file:
      - mode: '0600'
  other-function:
    file.absent: []
  listed:
    file:
      - name: /srv/only
  gains-a-module:
    test:
      - require_in:
        - file: other-function
    cmd.run:
      - name: 'true'
