faults: []
