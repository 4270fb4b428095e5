include:
  - early
  - web
  - empty
