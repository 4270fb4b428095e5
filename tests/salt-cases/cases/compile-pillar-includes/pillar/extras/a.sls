{winner: a, from_a: true}
