api: 1
name: counter
version: 2.1.0
requires: {counterctl: ">=1.2, <2"}
version_commands: {counterctl: counterctl about}
states:
  set:
    args:
      name: {type: path}
      value: {type: any, required: true}
    observe: observe.sh
    change: |
      printf %s "$value" > "$name"
functions:
  size:
    renamed_from: [length]
    args:
      path: {type: path, required: true}
    script: wc -c < "$path"
