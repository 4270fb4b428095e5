web:
  salt.state: [tgt: '*', phases: [stop, start], health: healthy, batch: 1, irreversible: it is live]
