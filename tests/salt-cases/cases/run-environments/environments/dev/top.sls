dev: {'*': [new]}
base: {'*': [never]}
