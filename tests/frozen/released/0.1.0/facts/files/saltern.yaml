pillar: {mine_functions: {addresses: {mine_function: network.ip_addrs}}}
