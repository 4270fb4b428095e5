app:
  z: 1
  l: [1, 2]
site:
  owner: ops
