//! The shipped upgrade of a kubeadm cluster, on simulated Nodes.

mod gates;
mod packages;
mod plan;
mod resume;
pub mod simulation;
mod stuck_drain;
