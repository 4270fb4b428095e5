//! The types of arguments, and how a written value becomes one.

use saltern_model::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Any,
    /// A number counts, as it was spelled.
    Text,
    /// Text, where YAML's `true` and `false` mean the programs of those names.
    Command,
    /// Absolute, on the host.
    Path,
    Bool,
    Int,
    Number,
    /// Octal digits, with or without quotes or a leading zero.
    Mode,
    /// One item alone counts as a list of one.
    List(Box<Kind>),
    Map,
    OneOf(Vec<String>),
}

impl Kind {
    pub fn list_of(item: Kind) -> Self {
        Self::List(Box::new(item))
    }

    pub fn one_of(choices: &[&str]) -> Self {
        Self::OneOf(choices.iter().map(ToString::to_string).collect())
    }

    /// Follows "must be".
    pub fn describe(&self) -> String {
        match self {
            Self::Any => "anything".into(),
            Self::Text => "text".into(),
            Self::Command => "a command".into(),
            Self::Path => "an absolute path".into(),
            Self::Bool => "true or false".into(),
            Self::Int => "a whole number".into(),
            Self::Number => "a number".into(),
            Self::Mode => "an octal mode such as 0644".into(),
            Self::List(item) if **item == Self::Any => "a list".into(),
            Self::List(item) => format!("a list, each item {}", item.describe()),
            Self::Map => "a map".into(),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
        }
    }

    /// The value in this type's one form, if it can be read as this type.
    pub fn coerce(&self, value: &Value) -> Option<Value> {
        let text = || value.scalar_text();
        match self {
            Self::Any => Some(value.clone()),
            Self::Text => text().map(Value::from),
            Self::Command => {
                value.as_bool().map(|flag| flag.to_string()).or_else(text).map(Value::from)
            }
            Self::Path => {
                text().filter(|path| path.starts_with('/') && !path.contains('\0')).map(Value::from)
            }
            Self::Bool => match text()?.to_lowercase().as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                _ => None,
            },
            Self::Int => value.as_int().or_else(|| value.as_str()?.parse().ok()).map(Value::from),
            Self::Number if value.as_float().is_some_and(f64::is_finite) => Some(value.clone()),
            Self::Number => {
                value.as_str()?.parse().ok().filter(|n: &f64| n.is_finite()).map(Value::from)
            }
            Self::Mode => {
                let text = text()?;
                let digits = text.strip_prefix("0o").unwrap_or(&text);
                let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777)?;
                Some(format!("{mode:04o}").into())
            }
            Self::List(item) => value
                .items()
                .iter()
                .map(|each| item.coerce(each))
                .collect::<Option<_>>()
                .map(Value::List),
            Self::Map => value.as_map().map(|_| value.clone()),
            Self::OneOf(choices) => text().filter(|text| choices.contains(text)).map(Value::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_is_read_by_its_digits_however_yaml_typed_it() {
        for written in [Value::from(644), Value::from(420).spelled("0644"), "0644".into()] {
            assert_eq!(Kind::Mode.coerce(&written), Some("0644".into()));
        }
        assert_eq!(Kind::Mode.coerce(&"0649".into()), None);
    }

    #[test]
    fn a_version_keeps_its_spelling() {
        assert_eq!(Kind::Text.coerce(&Value::from(1.3).spelled("1.30")), Some("1.30".into()));
    }
}
