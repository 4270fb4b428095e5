first:
  cmd.run:
    - name: printf one > {{ pillar.root }}/made
    - creates: {{ pillar.root }}/made
at-its-turn:
  file.managed:
    - name: __slot__:salt:test.echo("{{ pillar.root }}/") ~ copy
    - contents: __slot__:salt:file.read({{ pillar.root }}/made)
a-key:
  file.managed:
    - name: {{ pillar.root }}/key
    - contents:
      - plain
      - '__slot__:salt:cmd.run_all(cmd="echo a, b").stdout ~ !'
in-a-map:
  file.managed:
    - name: {{ pillar.root }}/map
    - source: salt://word.jinja
    - template: jinja
    - context:
        word: __slot__:salt:grains.get('id')
typed:
  test.configurable_test_state:
    - changes: __slot__:salt:test.false()
skipped:
  file.managed:
    - name: {{ pillar.root }}/never
    - contents: __slot__:salt:file.read({{ pillar.root }}/missing)
    - onlyif: 'false'
