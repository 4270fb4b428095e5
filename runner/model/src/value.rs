//! Data as playbooks hold it: YAML's types, with a number's spelling kept.

use std::fmt;
use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// With a quick hash, since each state of each host has several.
pub type OrderedMap<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// Keys keep their order and may be any value. `map.get("name")` looks up a text key.
pub type Map = OrderedMap<Value, Value>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Wide enough for every 64-bit id, signed or not.
    Int(Number<i128>),
    Float(Number<f64>),
    Text(String),
    List(Vec<Value>),
    Map(Map),
}

/// A number that remembers how it was written, so that `1.30` and `0644` survive as text.
#[derive(Clone, Debug)]
pub struct Number<T> {
    pub value: T,
    /// Set only where it differs from the way Python would print the value.
    pub spelling: Option<Box<str>>,
}

impl PartialEq for Number<i128> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}
impl Eq for Number<i128> {}

// By bits, so that a NaN can be a key and equals itself.
impl PartialEq for Number<f64> {
    fn eq(&self, other: &Self) -> bool {
        self.value.to_bits() == other.value.to_bits()
    }
}
impl Eq for Number<f64> {}

impl Value {
    pub fn map<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        Self::Map(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn list<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Records how a number was written. Other values are returned as they are.
    pub fn spelled(mut self, written: &str) -> Self {
        if matches!(self, Self::Int(_) | Self::Float(_))
            && self.to_string() != written
            && let Self::Int(Number { spelling, .. }) | Self::Float(Number { spelling, .. }) =
                &mut self
        {
            *spelling = Some(written.into());
        }
        self
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(number) = self { Some(number.value) } else { None }
    }

    /// An integer counts too.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(number.value as f64),
            Self::Float(number) => Some(number.value),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// Text, a number as it was spelled, or a boolean as Python prints it.
    pub fn scalar_text(&self) -> Option<String> {
        match self {
            Self::Null | Self::List(_) | Self::Map(_) => None,
            Self::Text(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }

    /// As `to_string`, with no copy.
    pub fn into_text(self) -> String {
        if let Self::Text(text) = self { text } else { self.to_string() }
    }

    /// The items of a list; any other value but null stands for a list of one.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// Follows a path such as `app:peers:1`, as Salt's `pillar.get` does.
    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<&Value> {
        path.split(delimiter).try_fold(self, |value, key| match value {
            Self::Map(map) => map.get(key).or_else(|| {
                let written_so = |other: &Value| other.scalar_text().as_deref() == Some(key);
                let is_word = key.starts_with(char::is_alphabetic)
                    && !["True", "False", "inf", "nan"].contains(&key);
                map.iter()
                    .take_while(|_| !is_word)
                    .find(|(other, _)| written_so(other))
                    .map(|(_, found)| found)
            }),
            Self::List(items) => match key.parse::<isize>() {
                Ok(index) => {
                    let start = if index < 0 { items.len() } else { 0 };
                    let keyed =
                        items.iter().find_map(|item| item.as_map()?.get(&Self::from(index as i64)));
                    keyed.or_else(|| items.get(start.checked_add_signed(index)?))
                }
                Err(_) => items.iter().find_map(|item| item.get(key)),
            },
            _ => None,
        })
    }

    /// Truth as Python sees it.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => number.value != 0,
            Self::Float(number) => number.value != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    /// Lays `other` over this value: maps merge key by key, and anything else is replaced.
    pub fn merge(&mut self, other: Value) {
        self.merge_with(other, false);
    }

    /// With `joins_lists`, a list gains the items that it lacks.
    pub fn merge_with(&mut self, other: Value, joins_lists: bool) {
        match (self, other) {
            (Self::Map(ours), Self::Map(theirs)) => {
                for (key, value) in theirs {
                    ours.entry(key).or_default().merge_with(value, joins_lists);
                }
            }
            (Self::List(ours), Self::List(mut theirs)) if joins_lists => {
                theirs.retain(|item| !ours.contains(item));
                ours.extend(theirs);
            }
            (ours, theirs) => *ours = theirs,
        }
    }

    /// About how many bytes a copy takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(items) => items.iter().map(Self::weight).sum(),
                Self::Map(map) => map.iter().map(|(key, it)| key.weight() + it.weight()).sum(),
                _ => 0,
            }
    }

    /// The type as a message names it: "a list".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.value.hash(state),
            Self::Float(number) => number.value.to_bits().hash(state),
            // Exactly as `str` hashes, so that a map can be searched by `&str`.
            Self::Text(text) => text.as_str().hash(state),
            Self::List(items) => items.hash(state),
            // Equal maps may differ in order.
            Self::Map(map) => map.len().hash(state),
        }
    }
}

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

macro_rules! value_from {
    ($($type:ty),+ => |$source:ident| $value:expr) => {$(
        impl From<$type> for Value {
            fn from($source: $type) -> Self {
                $value
            }
        }
    )+};
}

value_from!(bool => |flag| Self::Bool(flag));
value_from!(i128 => |value| Self::Int(Number { value, spelling: None }));
value_from!(u16, i32, u32, i64, u64 => |narrow| Self::from(i128::from(narrow)));
value_from!(usize => |count| Self::from(count as u64));
value_from!(f64 => |value| Self::Float(Number { value, spelling: None }));
value_from!(&str, &String => |text| Self::Text(text.to_string()));
value_from!(String => |text| Self::Text(text));
value_from!(Vec<Value> => |items| Self::List(items));
value_from!(Map => |map| Self::Map(map));
value_from!(serde_json::Value => |json| Self::deserialize(json).unwrap_or_default());

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(Number { value, .. }) => match (i64::try_from(*value), u64::try_from(*value))
            {
                (Ok(signed), _) => serializer.serialize_i64(signed),
                (_, Ok(unsigned)) => serializer.serialize_u64(unsigned),
                _ => serializer.collect_str(value),
            },
            Self::Float(number) => serializer.serialize_f64(number.value),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (json_key(key), value)))
            }
        }
    }
}

/// JSON has only text keys; these are the ones that Python's `json` writes.
pub(crate) fn json_key(key: &Value) -> String {
    match key {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        other => other.to_string(),
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("plain data")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128);
    visit_scalars!(visit_f64: f64, visit_str: &str, visit_string: String);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_entry::<Value, Value>().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Value {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn a_number_keeps_its_spelling_as_text_and_its_value_as_data() {
        let minor = Value::from(1.3).spelled("1.30");
        assert_eq!(minor.scalar_text().unwrap(), "1.30");
        assert_eq!(minor.to_json(), serde_json::json!(1.3));
    }

    #[test]
    fn the_largest_ids_stay_exact() {
        let id = "18446744073709551557";
        assert_eq!(serde_json::to_string(&parse(id)).unwrap(), id);
    }

    #[test]
    fn paths_reach_into_maps_and_lists() {
        let data = parse(r#"{"app": {"peers": ["a", "b"], "users": [{"ann": 1}]}}"#);
        assert_eq!(data.traverse("app:peers:-1", ":"), Some(&"b".into()));
        assert_eq!(data.traverse("app:users:ann", ":"), Some(&1.into()));
        assert_eq!(data.traverse("app:peers:2", ":"), None);
    }

    #[test]
    fn merging_descends_into_maps_and_replaces_lists() {
        let mut base = parse(r#"{"a": {"x": 1}, "l": [1]}"#);
        base.merge(parse(r#"{"a": {"y": 2}, "l": [2]}"#));
        assert_eq!(base, parse(r#"{"a": {"x": 1, "y": 2}, "l": [2]}"#));
    }
}
