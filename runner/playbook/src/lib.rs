//! From text to ordered states: Jinja, YAML, the top file, pillar, includes and requisites.
//!
//! Everything here is synchronous. A template's `salt[...]` call may block on a host.

mod compile;
mod disk;
#[cfg(test)]
mod fuzz;
mod host;
mod jinja;
mod library;
mod target;
mod unsaved;
mod yaml;

pub use compile::{Compiled, Inclusion};
pub use disk::DiskTree;
pub use host::HostView;
pub use jinja::{
    Availability, Branch, CatalogEntry, HostTemplates, Input, Mention, NameKind, Outline, Recorded,
    Renderer, Renders, availability, catalog, is_salt_state, record, unknown_name,
};
pub use library::{ASSUME_MATCH, Document, Library, Merging, PillarFile, sls_name};
pub use target::{Target, TargetKind};
pub use unsaved::{set_unsaved, unsaved};
pub use yaml::{YamlError, load as load_yaml, load_with as load_yaml_with};
