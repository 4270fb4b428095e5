"""The saltern binary against a cloud and a real kube-apiserver."""
