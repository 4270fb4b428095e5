//! The real binary on scratch folders. Nothing here needs root or a server.
#![cfg(test)]
mod command_line;
mod etcd_gateway;
mod hosts_file;
mod dry_run_property;
mod file_edits;
mod file_sources;
mod files;
mod modules;
mod scratch;
