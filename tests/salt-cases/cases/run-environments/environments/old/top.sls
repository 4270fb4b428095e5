old: {'*': [never]}
