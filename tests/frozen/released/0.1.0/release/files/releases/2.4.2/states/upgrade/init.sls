clients:
  salt.state:
    - tgt: '*'
    - sls: upgrade.client

servers:
  salt.state:
    - tgt: '*'
    - sls: upgrade.server
    - canary: 1
    - batch: 2
    - health: upgrade.healthy
    - takes_version: true
    - irreversible: 2.4.1 cannot read the migrated data
    - require:
      - salt: clients
