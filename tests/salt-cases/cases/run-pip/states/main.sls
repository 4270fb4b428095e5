wheels:
  cmd.script:
    - source: salt://wheels.py
    - args: {{ pillar.root }}/work
    - creates: {{ pillar.root }}/work
environment:
  virtualenv.managed:
    - name: {{ pillar.root }}/work/env
    - venv_bin: {{ pillar.root }}/work/pyvenv
pinned:
  pip.installed:
    - name: one==1.0
    - bin_env: {{ pillar.root }}/work/env
    - find_links: file://{{ pillar.root }}/work
    - no_index: true
met:
  pip.installed:
    - name: One >= 0.5
    - bin_env: {{ pillar.root }}/work/env
missing:
  pip.installed:
    - name: nothing
    - bin_env: {{ pillar.root }}/work/env
    - no_index: true
absent:
  pip.removed:
    - name: two
    - bin_env: {{ pillar.root }}/work/env
# The second run looks at what the first has left, and then takes it away.
seen:
  cmd.run:
    - name: |
        cd {{ pillar.root }}/work
        if [ -e ../seen ]; then rm -rf {{ pillar.root }}/work; else { ls -d env/lib/*/site-packages/one* | sed "s,.*/,,"; } >../seen 2>&1; fi
