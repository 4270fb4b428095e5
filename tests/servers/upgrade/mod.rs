//! The shipped upgrade of a kubeadm cluster, on simulated Nodes.

mod batches;
mod gates;
mod hazards;
mod minors;
mod packages;
mod plan;
mod resume;
pub mod simulation;
mod stuck_drain;
