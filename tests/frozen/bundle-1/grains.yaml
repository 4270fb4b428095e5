id: node1
