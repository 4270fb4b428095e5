tests:
  the backup's folder is missing:
    runs:
      - apply: hosts
  only one address family counts:
    given: {profile: debian-ipv6}
    runs:
      - apply: hosts
