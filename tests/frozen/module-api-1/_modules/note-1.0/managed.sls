note:
  file.managed:
    - name: {{ name | json }}
    - source: salt://{{ tpldir }}/note.jinja
    - template: jinja
    - mode: '{{ args.mode }}'
    - context: {{ args | json }}

announce:
  cmd.run:
    - name: echo changed >> announced
    - cwd: {{ pillar.root }}
    - onchanges:
      - file: note
