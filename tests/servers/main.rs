//! The real binary against real sshd, etcd and kube-apiserver. Needs root: see `tests/run`.
#![cfg(test)]

mod accounts;
mod docker;
mod drain;
mod etcd;
mod faults;
mod files;
mod frozen;
mod gather;
mod interruptions;
mod kit;
mod kubeadm;
mod kubernetes;
mod maintenance;
mod node;
mod offline;
mod one_host;
mod open_connections;
mod openstack;
mod packages;
mod release;
mod release_check;
mod resume;
mod review;
mod roll;
mod round_trips;
mod salt_comparison;
mod salt_trees;
mod secrets;
mod services;
mod ssh;
mod system;
mod tutorial;
mod upgrade;
