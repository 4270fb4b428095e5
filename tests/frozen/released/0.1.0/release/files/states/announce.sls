announce:
  cmd.run:
    - name: echo announced >>/opt/beacon/log
