# Defaults for saltern's flags. Paths start at this folder.
saltern: ">=0.1"

# Runs on this machine. For real hosts, copy roster.example to `roster` and delete this line.
local: true

# Pillar values that are masked in all output:
# secrets: [database:password]
