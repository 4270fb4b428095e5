{winner: b, list: [b]}
