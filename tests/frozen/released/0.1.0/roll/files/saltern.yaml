hooks: {roll: {nodes: {before: a, after: b}}}
