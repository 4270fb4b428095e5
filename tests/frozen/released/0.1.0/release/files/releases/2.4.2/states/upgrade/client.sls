/usr/local/bin/beaconctl:
  file.managed:
    - source: salt://upgrade/beaconctl
    - mode: '0755'
    - provides: {beaconctl: 2.0.0}
