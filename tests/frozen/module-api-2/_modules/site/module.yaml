api: 2
name: site
version: 1.0.0
states:
  private_file:
    about: A `file.managed` that only its owner reads.
    args:
      mode: {type: mode, default: '0600'}
    extra_args: Those of `file.managed`.
    sls: private_file.sls
  word:
    args:
      word: {type: string, required: true}
    observe: |
      compare word "$(cat "$name" 2>/dev/null)" "$word"
      comment "the word in $name"
    change: printf %s "$word" >"$name"
functions:
  joined:
    args:
      separator: {type: string}
      parts: {variadic: true}
    extra_args: More parts.
    macro: functions.jinja
  render:
    args:
      data: {required: true}
      argline: {type: string}
    macro: functions.jinja
  ext_pillar:
    args:
      key: {type: string}
    macro: functions.jinja
  grains:
    script: answer_key rack 'a "quoted" one'
  letters:
    script: |
      answer_item a 'b c'
      answer_item "$extra_args"
    extra_args: Anything.
  port:
    args:
      offset: {type: int, default: 0}
    program: [python3, port.py]
