//! What a text or a value is expected to be.

use saltern_model::{Diagnostic, Value};

use saltern_engine::given::{Fields, Node, optional};

pub(super) const KEYS: &[&str] = &["contains", "lacks"];

pub(super) enum Matcher {
    Equals(Value),
    Text {
        contains: Vec<String>,
        lacks: Vec<String>,
    },
    /// A map that has these entries, and perhaps others.
    Has(Vec<(String, Matcher)>),
}

impl Matcher {
    pub(super) fn read(node: &Node) -> Result<Self, Diagnostic> {
        let Some(map) = node.value.as_map().filter(|map| !map.is_empty()) else {
            return Ok(Self::Equals(node.value.clone()));
        };
        let entries = node.entries()?;
        if map.keys().all(|key| KEYS.contains(&key.to_string().as_str())) {
            return Self::of_text(&entries);
        }
        let entries = entries.into_iter().map(|(key, node)| Ok((key, Self::read(&node)?)));
        entries.collect::<Result<_, _>>().map(Self::Has)
    }

    pub(super) fn of_text(fields: &Fields) -> Result<Self, Diagnostic> {
        let texts = |key| optional(fields, key, Node::texts).map(Option::unwrap_or_default);
        Ok(Self::Text { contains: texts("contains")?, lacks: texts("lacks")? })
    }

    /// A sentence about `what`, unless `found` matches.
    pub(super) fn mismatch(&self, what: &str, found: &Value) -> Option<String> {
        match self {
            Self::Equals(wanted) => {
                let is_same = wanted == found
                    || wanted.scalar_text().is_some_and(|it| Some(it) == found.scalar_text());
                (!is_same).then(|| format!("{what} is {}, and not {}", shown(found), shown(wanted)))
            }
            _ if found.is_null() => Some(format!("{what} is not there")),
            Self::Text { contains, lacks } => {
                let text = found.to_string();
                let missing =
                    contains.iter().find(|part| !text.contains(*part)).map(|it| ("lacks", it));
                let (verb, part) = missing.or(lacks
                    .iter()
                    .find(|part| text.contains(*part))
                    .map(|it| ("contains", it)))?;
                Some(format!("{what} {verb} {part:?}; it is {}", shown(found)))
            }
            Self::Has(entries) => entries.iter().find_map(|(key, inner)| {
                inner
                    .mismatch(&format!("`{key}` of {what}"), found.get(key).unwrap_or(&Value::Null))
            }),
        }
    }
}

fn shown(value: &Value) -> String {
    const MOST_CHARACTERS: usize = 600;
    let whole = value.to_json().to_string();
    let start: String = whole.chars().take(MOST_CHARACTERS).collect();
    if start.len() < whole.len() { start + " …" } else { start }
}
