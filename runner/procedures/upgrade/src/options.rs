//! A release's options. The journal keeps what was chosen, so a resume need not be told again.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use saltern_journal::{Chosen, ChosenOptions};
use saltern_model::{Code, Diagnostic, Value, did_you_mean};
use saltern_orchestrator::OptionValues;
use serde::Deserialize;

/// One entry of `options` in `release.yaml`. Its type is that of its default.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Declared {
    about: String,
    #[serde(default)]
    default: Value,
    #[serde(default)]
    choices: Vec<String>,
    #[serde(default)]
    needs_reason: bool,
    /// Its default is a path in the release's folder.
    #[serde(default)]
    in_release: bool,
}

/// One product's part of `options` in `saltern.yaml`.
pub(crate) fn in_settings(options: Option<&IndexMap<String, Value>>) -> OptionValues {
    let text = |value: &Value| {
        value.items().iter().filter_map(Value::scalar_text).collect::<Vec<_>>().join(",")
    };
    let values = options.into_iter().flatten().map(|(key, it)| (key.clone(), text(it)));
    OptionValues { values: values.collect(), reason: None }
}

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Options(pub(crate) IndexMap<String, Declared>);

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Declared {
    /// The error follows "must be".
    fn read(&self, text: &str) -> Result<Value, String> {
        let is_list = matches!(self.default, Value::List(_));
        let words: Vec<_> = if is_list { items(text).collect() } else { vec![text] };
        let is_offered = |word: &&str| self.choices.iter().any(|choice| choice == word);
        if !self.choices.is_empty() && !words.iter().all(is_offered) {
            return Err(format!("among {}", self.choices.join(", ")));
        }
        match self.default {
            Value::List(_) => Ok(Value::list(words)),
            Value::Bool(_) => {
                text.to_lowercase().parse::<bool>().map(Value::from).or(Err("true or false".into()))
            }
            Value::Int(_) => {
                let number = text.parse::<u32>().or(Err("a whole number"))?;
                Ok(i64::from(number).into())
            }
            _ => Ok(text.into()),
        }
    }
}

impl Options {
    /// A list grows with each `--set`, and an empty value clears it.
    pub(crate) fn choose(
        &self,
        chosen: &mut ChosenOptions,
        given: &OptionValues,
    ) -> Result<(), Diagnostic> {
        let reason = given.reason.clone().filter(|reason| !reason.trim().is_empty());
        for (key, text) in &given.values {
            let declared = self.0.get(key).ok_or_else(|| self.unknown(key))?;
            let invalid = |message: String| Diagnostic::error(Code::InvalidOption, message);
            declared.read(text).map_err(|kind| {
                invalid(format!("the option {key} must be {kind}, and is `{text}`"))
                    .hint(&declared.about)
            })?;
            if declared.needs_reason && reason.is_none() && !text.is_empty() {
                return Err(invalid(format!("the option {key} needs a reason"))
                    .hint("add --reason TEXT, which `saltern history` then shows"));
            }
            let grows = matches!(declared.default, Value::List(_)) && !text.is_empty();
            let value = match chosen.get(key).filter(|_| grows) {
                Some(earlier) => {
                    let all: IndexSet<_> = items(&earlier.value).chain(items(text)).collect();
                    Vec::from_iter(all).join(",")
                }
                None => text.clone(),
            };
            let reason = reason.clone().or_else(|| {
                chosen.get(key).filter(|earlier| earlier.value == value)?.reason.clone()
            });
            chosen.insert(key.clone(), Chosen { value, reason });
        }
        Ok(())
    }

    /// `folder` is where the release's files are on this machine.
    pub(crate) fn place_in(&mut self, folder: &Path) {
        for declared in self.0.values_mut().filter(|it| it.in_release) {
            declared.default =
                folder.join(declared.default.to_string()).to_string_lossy().as_ref().into();
        }
    }

    /// For templates.
    pub(crate) fn values(&self, chosen: &ChosenOptions) -> Value {
        Value::map(self.0.iter().map(|(key, declared)| {
            let value = chosen.get(key).and_then(|chosen| declared.read(&chosen.value).ok());
            (key, value.unwrap_or_else(|| declared.default.clone()))
        }))
    }

    fn unknown(&self, key: &str) -> Diagnostic {
        let each = self.0.iter().map(|(key, declared)| format!("\n{key}: {}", declared.about));
        let hint = did_you_mean(key, self.0.keys()).unwrap_or_else(|| match self.0.is_empty() {
            true => "it has none".into(),
            false => format!("it has these:{}", each.collect::<String>()),
        });
        Diagnostic::error(Code::InvalidOption, format!("the release has no option `{key}`"))
            .hint(hint)
    }
}
