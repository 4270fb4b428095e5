answers:
  beacon.answers:
    - retry: {attempts: 3, interval: 1}
    - effects: {}
