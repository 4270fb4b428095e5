//! The names that templates may use, for reference pages, suggestions and offline checks.

use saltern_model::{Code, Diagnostic, Lack, did_you_mean};

use super::NameKind;
use super::builtins::{self, Table};

/// Every execution function of Salt's, as `module: function function ...` a line.
const SALT_FUNCTIONS: &str = include_str!("salt-functions.txt");

/// Its state functions, in the same form.
const SALT_STATES: &str = include_str!("salt-states.txt");
const LACKING_FILTERS: &[&str] = &[
    "dns_check",
    "file_hashsum",
    "gen_mac",
    "get_uid",
    "http_query",
    "is_bin_file",
    "is_empty",
    "is_text_file",
    "json_query",
    "list_files",
    "mac_str_to_bytes",
    "mysql_to_dict",
    "rand_str",
    "random_hash",
    "random_sample",
    "random_shuffle",
    "random_str",
    "striptags",
    "urlize",
    "which",
    "xml",
];

#[derive(Clone, Copy, Debug)]
pub struct CatalogEntry {
    pub kind: NameKind,
    pub name: &'static str,
    /// As Python writes them, without the parentheses. A filter's first is its input.
    pub parameters: &'static str,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Provided,
    /// Salt has it. For a function, a module of saltern's may provide it too.
    InSalt,
    Unknown,
}

fn table(kind: NameKind) -> Option<Table> {
    match kind {
        NameKind::Function => Some(Table::Functions),
        NameKind::Filter => Some(Table::Filters),
        NameKind::Test => Some(Table::Tests),
        NameKind::Global => Some(Table::Globals),
        NameKind::Template => None,
    }
}

/// What templates have without any module, sorted by name.
pub fn catalog(kind: NameKind) -> Vec<CatalogEntry> {
    let entry = |(name, builtin): (&'static str, &builtins::Prepared)| CatalogEntry {
        kind,
        name,
        parameters: builtin.written_parameters,
        about: builtin.about,
    };
    table(kind).into_iter().flat_map(builtins::entries).map(entry).collect()
}

pub fn availability(kind: NameKind, name: &str) -> Availability {
    if table(kind).and_then(|table| builtins::find(table, name)).is_some() {
        return Availability::Provided;
    }
    let in_salt = match kind {
        NameKind::Filter => LACKING_FILTERS.contains(&name),
        NameKind::Function => lists(SALT_FUNCTIONS, name),
        _ => false,
    };
    if in_salt { Availability::InSalt } else { Availability::Unknown }
}

pub fn is_salt_state(name: &str) -> bool {
    lists(SALT_STATES, name)
}

fn lists(table: &str, name: &str) -> bool {
    let (module, function) = name.split_once('.').unwrap_or_default();
    let mut lines = table.lines().filter_map(|line| line.strip_prefix(module)?.strip_prefix(": "));
    lines.any(|functions| functions.split(' ').any(|known| known == function))
}

/// The error for a name that is not provided. `also_known` are the functions that modules add.
pub fn unknown_name(kind: NameKind, name: &str, also_known: &[String]) -> Diagnostic {
    let (noun, unknown, unsupported) = match kind {
        NameKind::Filter => ("filter", Code::UnknownFilter, Code::UnsupportedFilter),
        NameKind::Test => ("test", Code::UnknownTest, Code::UnsupportedTest),
        _ => ("function", Code::UnknownFunction, Code::UnsupportedFunction),
    };
    if availability(kind, name) == Availability::InSalt {
        let message = format!("saltern does not implement Salt's {noun} `{name}`");
        let hint = match name.starts_with("state.") {
            true => "states are run by `saltern apply`, and listed by `saltern show states`",
            false => {
                "put the value in the pillar, or add a function in `_modules/NAME/module.yaml`"
            }
        };
        return Diagnostic::error(unsupported, message).hint(hint).lacking(Lack::OfSalts);
    }
    let own = table(kind).into_iter().flat_map(builtins::names);
    let near = did_you_mean(name, own.map(String::from).chain(also_known.iter().cloned()));
    Diagnostic::error(unknown, format!("there is no {noun} `{name}`"))
        .hint(near.unwrap_or_else(|| "`saltern modules --reference` lists those that exist".into()))
}
