api: 1
name: note
version: 1.0.0
saltern: ">=0.1"
about: Notes in files.
states:
  managed:
    about: One note.
    renamed_from: written
    args:
      name: {type: path}
      text: {type: string, required: true, renamed_from: [body]}
      mode: {type: mode, default: 0640}
      minor: {type: string, default: 1.30}
      tone: {type: string, choices: [calm, loud], default: calm}
      colour: {type: string, deprecated: notes have no colour}
    sls: managed.sls
functions:
  heading:
    args:
      words: {type: list, required: true}
      level: {type: int, default: 1}
    macro: functions.jinja
