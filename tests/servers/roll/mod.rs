//! `saltern roll`, against the fake cloud and a real kube-apiserver, sshd and etcd.

mod cloud_only;
mod control_plane;
mod killed;
mod kubelets;
mod nodes;
mod output;
mod site;
