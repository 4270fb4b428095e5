include:
  - .beside
  - users:
      key: app:accounts
      defaults:
        shell: dash
app:
  port: 80
list: [app]
