# Day-to-day states. They ask for the host's own version, so they are safe during an upgrade.
{% set version = salt['release.version']('beacon', default='2.4.1') %}

/usr/local/bin/beaconctl:
  file.managed:
    - source: salt://beacon/beaconctl
    - mode: '0755'
    - replace: false

/opt/beacon/wanted:
  file.managed:
    - contents: '{{ version }}'
    - makedirs: true

server:
  cmd.run:
    - name: beaconctl start
    - unless: test "$(beaconctl running)" = {{ version }}
    - effects:
        files: {/opt/beacon/running: "{{ version }}\n"}
