//! Data that remembers where in the text each part stood.

use indexmap::IndexMap;
use saltern_model::Value;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// In bytes. A map's entry stands where its key does.
    pub offset: usize,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Scalar(Value),
    List(Vec<Node>),
    Map(IndexMap<Value, Node>),
}

impl Node {
    /// Data that stood in no text.
    pub fn of(value: Value) -> Self {
        let data = match value {
            Value::List(items) => Data::List(items.into_iter().map(Self::of).collect()),
            Value::Map(map) => {
                Data::Map(map.into_iter().map(|(key, it)| (key, Self::of(it))).collect())
            }
            scalar => Data::Scalar(scalar),
        };
        Self { offset: 0, data }
    }

    pub fn into_value(self) -> Value {
        match self.data {
            Data::Scalar(value) => value,
            Data::List(items) => Value::list(items.into_iter().map(Self::into_value)),
            Data::Map(map) => {
                Value::map(map.into_iter().map(|(key, node)| (key, node.into_value())))
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Scalar(Value::Null))
    }

    /// Text, or a number or boolean as it was spelled.
    pub fn text(&self) -> Option<String> {
        if let Data::Scalar(value) = &self.data { value.scalar_text() } else { None }
    }

    /// A map's entry by its key, or a list's item by its number.
    pub fn child(&self, key: &str) -> Option<&Self> {
        match &self.data {
            Data::Scalar(_) => None,
            Data::List(items) => items.get(key.parse::<usize>().ok()?),
            Data::Map(map) => map.get(key).or_else(|| map.get(&super::scalar::plain(key))),
        }
    }

    /// The type as a message names it: "a list".
    pub fn kind(&self) -> &'static str {
        match &self.data {
            Data::Scalar(value) => value.kind(),
            Data::List(_) => "a list",
            Data::Map(_) => "a map",
        }
    }
}
