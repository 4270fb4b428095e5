# Before it, promoted learners and removed members may come back in 3.6, and cost quorum.
etcd_least: 3.5.32
