# A module needs a client that an older host lacks.
given:
  programs: {kubectl: 1.18.20}
runs:
  - apply: ingress
