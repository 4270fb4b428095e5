app: {list: [b, c], port: 80}
seen: {{ pillar.get('host', 'nothing') }}
