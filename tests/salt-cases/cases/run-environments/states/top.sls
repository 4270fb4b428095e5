base: {'*': [own]}
old: {'*': [kept]}
