after-web-and-its-includes:
  test.succeed_with_changes:
    - onchanges:
      - sls: web
    - require:
      - sls: empty
before-web-itself:
  test.nop:
    - require_in:
      - sls: web
