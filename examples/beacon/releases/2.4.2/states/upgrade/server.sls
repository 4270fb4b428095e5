server:
  beacon.running:
    - version: {{ salt['release.version']('beacon') }}
    - effects:
        files:
          /opt/beacon/wanted: "{{ pillar.release.version }}\n"
          /opt/beacon/running: "{{ pillar.release.version }}\n"

migrate:
  cmd.run:
    - name: beaconctl migrate {{ pillar['beacon']['site'] }}
    - onchanges:
      - beacon: server
    - effects:
        files: {/opt/beacon/log: true}
