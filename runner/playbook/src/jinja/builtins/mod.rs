//! Filters, tests, methods and functions, as tables. Each entry's Python signature both binds
//! its arguments and documents it.

mod filters;
pub mod format;
mod functions;
mod globals;
mod methods;
mod nested;
mod signature;
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::Value;

use signature::{Args, Builtin, builtin};
pub use signature::{Given, Prepared};

use super::fault::Outcome;
use super::values::Python;
use super::{NameKind, unknown_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Filters,
    Tests,
    Globals,
    Functions,
    TextMethods,
    ListMethods,
    DictMethods,
}

type Index = BTreeMap<&'static str, Prepared>;

fn index(table: Table) -> &'static Index {
    fn build(groups: &[&[Builtin]]) -> Index {
        groups.iter().copied().flatten().flat_map(Builtin::prepare).collect()
    }
    static FILTERS: LazyLock<Index> = LazyLock::new(|| build(filters::ALL));
    static TESTS: LazyLock<Index> = LazyLock::new(|| build(&[tests::TESTS]));
    static GLOBALS: LazyLock<Index> = LazyLock::new(|| build(&[globals::GLOBALS]));
    static FUNCTIONS: LazyLock<Index> = LazyLock::new(|| build(functions::ALL));
    static TEXT: LazyLock<Index> = LazyLock::new(|| build(&[methods::TEXT]));
    static LIST: LazyLock<Index> = LazyLock::new(|| build(&[methods::LIST]));
    static DICT: LazyLock<Index> = LazyLock::new(|| build(&[methods::DICT]));
    match table {
        Table::Filters => &FILTERS,
        Table::Tests => &TESTS,
        Table::Globals => &GLOBALS,
        Table::Functions => &FUNCTIONS,
        Table::TextMethods => &TEXT,
        Table::ListMethods => &LIST,
        Table::DictMethods => &DICT,
    }
}

pub fn find(table: Table, name: &str) -> Option<&'static Prepared> {
    index(table).get(name)
}

/// A filter or a test.
pub fn require(table: Table, name: &str) -> Outcome<&'static Prepared> {
    let kind = if table == Table::Tests { NameKind::Test } else { NameKind::Filter };
    find(table, name).ok_or_else(|| unknown_name(kind, name, &[]).into())
}

pub fn names(table: Table) -> impl Iterator<Item = &'static str> {
    index(table).keys().copied()
}

pub fn entries(table: Table) -> impl Iterator<Item = (&'static str, &'static Prepared)> {
    index(table).iter().map(|(name, builtin)| (*name, builtin))
}

pub fn methods_of(value: &Value) -> Option<Table> {
    let text = value.as_str().map(|_| Table::TextMethods);
    text.or(value.list().map(|_| Table::ListMethods)).or(value.dict().map(|_| Table::DictMethods))
}

pub fn method(value: &Value, name: &str) -> Option<&'static Prepared> {
    let is_tuple = value.list().is_some_and(|list| list.is_tuple);
    find(methods_of(value)?, name).filter(|_| !is_tuple || matches!(name, "count" | "index"))
}
