hello:
  folder: /tmp/saltern-hello
  greeting: Hello
