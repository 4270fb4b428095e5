faults:
  - from: [1.35.0, 1.35.99]
    to: [1.36.0, 1.36.99]
    reason: >-
      kubeadm 1.36 no longer mounts the flex-volume folder in the controller manager. If you use
      FlexVolume drivers, put that folder under `controllerManager.extraVolumes` in kubeadm-config
