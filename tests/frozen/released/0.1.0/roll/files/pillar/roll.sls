{
  "roll": {
    "cluster": "lab",
    "defaults": {
      "role": "node",
      "image": "debian-12",
      "flavor": "small",
      "networks": "cluster"
    },
    "groups": {
      "nodes": {
        "size": 2,
        "user_data": "salt://join.sh",
        "metadata": {
          "team": "a"
        }
      }
    }
  }
}