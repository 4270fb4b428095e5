app: {list: [b, c], port: 80}
seen: plain
