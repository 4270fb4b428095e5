product: beacon
version: 2.4.2
from: '>=2.4.1, <2.4.2'
saltern: '>=0.1'
orchestration: upgrade
observe: beaconctl running
install: beacon
clients: {beaconctl: '>=2.0.0, <3'}
may_differ: [/opt/beacon/log]
