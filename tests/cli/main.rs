//! The real binary on scratch folders. Nothing here needs root or a server.
#![cfg(test)]
mod command_line;
mod commands;
mod dry_run_property;
mod etcd_gateway;
mod file_edits;
mod file_sources;
mod files;
mod frozen;
mod hosts_file;
mod large_fleet;
mod modules;
mod orchestrate;
mod output;
mod releases;
mod scratch;
mod shared_writes;

mod applies;
mod approval;
mod bad_input;
mod check;
mod diff;
mod faults;
mod limits;
mod not_looked_at;
mod nothing_lost;
mod offline;
mod playbook_tests;
mod playbooks;
mod random_edits;
mod reactions;
mod requisites;
mod secrets;
mod templates;
