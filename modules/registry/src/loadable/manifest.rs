//! `module.yaml`, module APIs 1 and 2.

use indexmap::IndexMap;
use saltern_contract::Kind;
use saltern_model::Value;
use semver::Version;
use serde::Deserialize;

/// What is read before all else, and as much as can be of a manifest that is broken or too new.
#[derive(Default, Deserialize)]
pub(super) struct Head {
    pub(super) api: Option<u32>,
    pub(super) name: Option<String>,
    pub(super) version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    pub(super) api: u32,
    pub(super) name: String,
    pub(super) version: Version,
    #[serde(default, rename = "saltern")]
    _runner_range: Option<String>,
    #[serde(default, alias = "description")]
    pub(super) about: String,
    pub(super) requires: Option<IndexMap<String, String>>,
    /// For a program in `requires` that does not take `--version`.
    #[serde(default)]
    pub(super) version_commands: IndexMap<String, String>,
    pub(super) states: Option<IndexMap<String, Member>>,
    pub(super) functions: Option<IndexMap<String, Member>>,
}

/// A state or a function.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Member {
    #[serde(alias = "description")]
    pub(super) about: String,
    pub(super) args: Option<IndexMap<String, Argument>>,
    pub(super) renamed_from: Value,
    pub(super) deprecated: Option<String>,
    pub(super) sls: Option<String>,
    pub(super) observe: Option<String>,
    pub(super) change: Option<String>,
    pub(super) r#macro: Option<String>,
    pub(super) script: Option<String>,
    pub(super) extra_args: Option<String>,
    pub(super) program: Option<Vec<String>>,
    pub(super) todo: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Argument {
    pub(super) r#type: Type,
    #[serde(alias = "description")]
    pub(super) about: String,
    pub(super) required: bool,
    pub(super) default: Value,
    pub(super) choices: Vec<String>,
    pub(super) variadic: bool,
    pub(super) renamed_from: Value,
    pub(super) deprecated: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Type {
    #[default]
    Any,
    #[serde(alias = "text", alias = "version")]
    String,
    Path,
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "integer")]
    Int,
    Number,
    Mode,
    List,
    Map,
}

impl Member {
    /// The keys that say how it works.
    pub(super) fn ways(&self) -> Vec<&'static str> {
        given([
            ("sls", self.sls.is_some()),
            ("observe", self.observe.is_some()),
            ("change", self.change.is_some()),
            ("macro", self.r#macro.is_some()),
            ("script", self.script.is_some()),
            ("program", self.program.is_some()),
            ("todo", self.todo.is_some()),
        ])
    }

    pub(super) fn keys_of_api_2(&self) -> Vec<&'static str> {
        given([
            ("extra_args", self.extra_args.is_some()),
            ("program", self.program.is_some()),
            ("todo", self.todo.is_some()),
            ("variadic", self.args.iter().flatten().any(|(_, argument)| argument.variadic)),
        ])
    }
}

fn given<const N: usize>(keys: [(&'static str, bool); N]) -> Vec<&'static str> {
    keys.into_iter().filter_map(|(key, is_given)| is_given.then_some(key)).collect()
}

impl Argument {
    pub(super) fn kind(&self) -> Kind {
        let choices = (!self.choices.is_empty()).then(|| Kind::OneOf(self.choices.clone()));
        match (self.r#type, choices) {
            (_, item) if self.variadic => Kind::list_of(item.unwrap_or(Kind::Any)),
            (Type::List, item) => Kind::list_of(item.unwrap_or(Kind::Any)),
            (_, Some(choices)) => choices,
            (Type::Any, _) => Kind::Any,
            (Type::String, _) => Kind::Text,
            (Type::Path, _) => Kind::Path,
            (Type::Bool, _) => Kind::Bool,
            (Type::Int, _) => Kind::Int,
            (Type::Number, _) => Kind::Number,
            (Type::Mode, _) => Kind::Mode,
            (Type::Map, _) => Kind::Map,
        }
    }
}
