include:
  - app
app:
  port: 1
  sls: {{ sls }}
