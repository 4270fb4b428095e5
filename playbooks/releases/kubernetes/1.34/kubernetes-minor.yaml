# Before it, promoted learners and removed members may come back in 3.6, and cost quorum.
etcd_least: 3.5.32
# For projects' copies of the checks that read these.
pause: 3.10.1
config_versions: [v1beta3, v1beta4]
