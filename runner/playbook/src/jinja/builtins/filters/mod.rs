//! Filters: Jinja's own, and Salt's.

mod combining;
pub mod digest;
mod formats;
mod lists;
mod maps;
mod network;
mod numbers;
pub mod pattern;
mod selecting;
mod text;

pub use formats::{dump_json, dump_yaml, load_json, load_yaml};
pub use text::{format_date, wrap};

pub const ALL: &[&[super::Builtin]] = &[
    combining::FILTERS,
    digest::FILTERS,
    formats::FILTERS,
    lists::FILTERS,
    maps::FILTERS,
    network::FILTERS,
    numbers::FILTERS,
    pattern::FILTERS,
    selecting::FILTERS,
    text::FILTERS,
];
