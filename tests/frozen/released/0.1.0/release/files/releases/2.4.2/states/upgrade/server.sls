server:
  beacon.running:
    - version: {{ salt['release.version']('beacon') }}

migrate:
  cmd.run:
    - name: beaconctl migrate {{ pillar['beacon']['site'] }}
    - onchanges:
      - beacon: server
