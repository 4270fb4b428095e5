api: 1
name: ingress
version: 1.0.0
requires: {kubectl: '>=1.19'}
states:
  present: {sls: present.sls}
