//! The real binary against real sshd, etcd and kube-apiserver. Needs root: see `tests/run`.
#![cfg(test)]

mod etcd;
mod kit;
mod node;
mod drain;
mod kit;
mod kubeadm;
mod kubernetes;
