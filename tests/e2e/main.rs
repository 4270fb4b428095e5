//! The real binary on scratch folders. Nothing here needs root or a server.
#![cfg(test)]
mod command_line;
mod etcd_gateway;
mod hosts_file;
mod modules;
