file:
  file.managed: {{ ([{'name': name}, {'mode': args.mode}] + extra_args) | yaml }}
