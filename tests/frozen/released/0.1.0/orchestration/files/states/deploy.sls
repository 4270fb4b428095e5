{% from 'say.jinja' import say %}
prepare:
  salt.function: [name: cmd.run, tgt: '*', arg: [echo prepare >>$HOME/log]]
outer:
  salt.runner: [name: state.orchestrate, mods: nested, require: [prepare]]
{{ say('announce') }}
    - onchanges: [outer]
{{ say('close') }}
    - onchanges: [prepare]
