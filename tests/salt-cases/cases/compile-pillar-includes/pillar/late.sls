winner: late
