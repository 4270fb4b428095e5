include: [inner]
app: {list: [a, b], own: one, first: 1}
