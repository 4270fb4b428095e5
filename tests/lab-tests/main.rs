//! The real binary against real sshd, etcd and kube-apiserver. Needs root: see `tests/run`.
#![cfg(test)]

mod drain;
mod etcd;
mod files;
mod kit;
mod kubeadm;
mod kubernetes;
mod node;
