- id: saltern-check
  name: saltern check
  description: Renders and checks every playbook, with no host and no network.
  entry: saltern check
  language: system
  pass_filenames: false
  always_run: true
