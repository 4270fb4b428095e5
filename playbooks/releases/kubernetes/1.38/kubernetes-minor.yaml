# The runtime must answer CRI's RuntimeConfig.
needs:
  runtimes: {containerd: '2.0', cri-o: '1.28'}
faults:
  - from: [1.37.0, 1.38.99]
    to: [1.38.0, 1.38.99]
    reason: >-
      could not check all that only notes can tell: those for 1.38 were written from its plans and its
      first alpha, so read its changelog
