include:
  - .conf
web: test.nop
