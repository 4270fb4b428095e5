#!yaml
/srv/out.json:
  file.serialize:
    - dataset:
        flow: [
  one, # it's a comment
  {two: 2},
]
        quoted: "first
second"
        tight: 'text'#comment
        tabbed:	value
        block: |
          it's [ not a list
        unended: |
          no newline follows