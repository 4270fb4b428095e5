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
mod yaml;

pub use compile::Compiled;
pub use disk::DiskTree;
pub use host::HostView;
pub use jinja::{
    Availability, Branch, CatalogEntry, HostTemplates, Mention, NameKind, Outline, Renderer,
    availability, catalog, is_salt_state, unknown_name,
};
pub use library::{ASSUME_MATCH, Document, Library, Merging};
pub use target::{Target, TargetKind};
pub use yaml::{YamlError, load as load_yaml, load_with as load_yaml_with};
