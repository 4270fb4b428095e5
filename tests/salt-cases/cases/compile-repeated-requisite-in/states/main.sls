first: test.nop
second: test.nop

before-both:
  test.nop:
    - require_in:
      - test: first
    - require_in:
      - test: second
