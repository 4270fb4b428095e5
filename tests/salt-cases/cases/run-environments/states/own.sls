include: [dev: part]
by-url:
  file.managed:
    - name: {{ pillar.root }}/by-url
    - source: salt://text?saltenv=dev
by-argument:
  file.managed:
    - name: {{ pillar.root }}/by-argument
    - source: salt://text
    - saltenv: old
plain:
  file.managed:
    - name: {{ pillar.root }}/plain
    - source: salt://text
pillar:
  file.managed:
    - name: {{ pillar.root }}/pillar
    - contents: {{ pillar.a }} {{ pillar.b }} {{ salt['cp.get_file_str']('salt://word', saltenv='dev') | trim }}
