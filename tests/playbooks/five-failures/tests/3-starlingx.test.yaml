# An ordinary apply in mid-upgrade reads the version from a cluster-wide value.
given:
  products: {acme: 2.4.1}
  repository: {kubelet: [2.4.2, 2.4.1]}
runs:
  - {upgrade: 2.4.2, stop_after: nodes}
  - apply: kubelet
    expect:
      packages: {kubelet: 2.4.2}
