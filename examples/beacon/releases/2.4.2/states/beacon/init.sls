# A fresh install. `saltern release check` compares the upgrade with it.
{% set version = salt['release.version']('beacon') %}

include:
  - upgrade.client

/opt/beacon/wanted:
  file.managed:
    - contents: '{{ version }}'
    - makedirs: true

server:
  cmd.run:
    - name: beaconctl start
    - creates: /opt/beacon/running
    - effects:
        files: {/opt/beacon/running: "{{ version }}\n"}
