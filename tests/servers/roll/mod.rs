//! `saltern roll`, against the fake cloud and a real kube-apiserver, sshd and etcd.

mod attachments;
mod cloud_only;
mod control_plane;
mod killed;
pub mod kubelets;
mod nodes;
mod output;
pub mod site;
