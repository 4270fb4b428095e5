app: {list: [i], own: inner}
