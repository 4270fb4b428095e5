base: {'*': [keys]}
