api: 1
name: beacon
version: 2.4.2
about: The beacon server.
requires: {beaconctl: '>=2'}
states:
  running:
    about: Switches the server to a version.
    args:
      version: {type: string, required: true}
    observe: |
      now=$(beaconctl running)
      if [ "$now" = "$version" ]; then
          echo '{"changes": {}}'
      else
          echo "{\"changes\": {\"version\": {\"old\": \"$now\", \"new\": \"$version\"}}}"
      fi
    change: beaconctl switch "$version"
  answers:
    about: Fails unless the server answers.
    observe: |
      beaconctl running >/dev/null && echo '{"changes": {}}'
