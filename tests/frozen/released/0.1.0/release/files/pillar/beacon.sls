beacon:
  site: example
