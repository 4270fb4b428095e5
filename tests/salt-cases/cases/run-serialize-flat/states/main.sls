{{ pillar.root }}/ini:
  file.serialize:
    - serializer: configparser
    - dataset: {b: {Port: 80, text: "two\nlines"}, DEFAULT: {shared: true}, a: {}}
{{ pillar.root }}/pairs:
  file.serialize:
    - serializer: keyvalue
    - serializer_opts: [separator: ' = ']
    - dataset: {b: 1, a: two}
