//! The `salt[...]` functions that need only grains, pillar, settings and the state tree.

mod host_data;
mod matching;
mod merging;
mod rendering;
mod text;
mod tree;

pub use matching::matches_host;

pub const ALL: &[&[super::Builtin]] = &[
    host_data::FUNCTIONS,
    matching::FUNCTIONS,
    merging::FUNCTIONS,
    rendering::FUNCTIONS,
    text::FUNCTIONS,
    tree::FUNCTIONS,
];
