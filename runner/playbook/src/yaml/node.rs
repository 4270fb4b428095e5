//! Data that remembers where in the text each part stood.

use std::fmt;
use std::hash::BuildHasher;

use saltern_model::Value;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// In bytes. A map's entry stands where its key does.
    pub offset: usize,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Entries),
}

/// A third of the size of a [`Value`], which tells in a tree that is made for each host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Null,
    Text(String),
    Other(Box<Value>),
}

impl From<Value> for Scalar {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Text(text) => Self::Text(text),
            other => Self::Other(Box::new(other)),
        }
    }
}

impl From<Scalar> for Value {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::Text(text) => Self::Text(text),
            Scalar::Other(other) => *other,
        }
    }
}

impl Scalar {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn into_text(self) -> String {
        if let Self::Text(text) = self { text } else { self.to_string() }
    }

    pub fn to_value(&self) -> Value {
        self.clone().into()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.to_value().fmt(out)
    }
}

/// No key is there twice. Most maps of an SLS have one entry, which a hash table would dwarf.
pub(crate) type Entries = Vec<(Scalar, Node)>;

pub(crate) fn take_entry(entries: &mut Entries, key: &str) -> Option<Node> {
    let place = entries.iter().position(|(own, _)| own.as_str() == Some(key))?;
    Some(entries.remove(place).1)
}

/// The entries of a map that is being read.
#[derive(Default)]
pub(super) struct NewMap {
    pub entries: Entries,
    /// Only for a long map: by its hash, where a key first stands.
    places: Option<foldhash::HashMap<u64, usize>>,
}

impl NewMap {
    const SHORT: usize = 8;

    /// If the key is taken, `node` comes back with the offset of the first.
    pub fn add(&mut self, key: Scalar, node: Node) -> Option<(Scalar, usize, Node)> {
        let Self { entries, places } = self;
        let start = if entries.len() < Self::SHORT {
            0
        } else {
            let places = places.get_or_insert_default();
            let mut place_of = |key: &Scalar, place| {
                let hash = places.hasher().hash_one(key);
                *places.entry(hash).or_insert(place)
            };
            if entries.len() == Self::SHORT {
                entries.iter().zip(0..).for_each(|((key, _), place)| _ = place_of(key, place));
            }
            place_of(&key, entries.len())
        };
        let first = entries.iter().skip(start).find(|(own, _)| *own == key);
        if let Some((_, first)) = first {
            return Some((key, first.offset, node));
        }
        entries.reserve_exact(usize::from(entries.is_empty()));
        entries.push((key, node));
        None
    }
}

impl Node {
    /// Data that stood in no text.
    pub fn of(value: Value) -> Self {
        let data = match value {
            Value::List(items) => Data::List(items.into_iter().map(Self::of).collect()),
            Value::Map(map) => {
                Data::Map(map.into_iter().map(|(key, it)| (key.into(), Self::of(it))).collect())
            }
            scalar => Data::Scalar(scalar.into()),
        };
        Self { offset: 0, data }
    }

    pub fn into_value(self) -> Value {
        match self.data {
            Data::Scalar(value) => value.into(),
            Data::List(items) => Value::list(items.into_iter().map(Self::into_value)),
            Data::Map(map) => {
                Value::map(map.into_iter().map(|(key, node)| (key, node.into_value())))
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Scalar(Scalar::Null))
    }

    /// Text, or a number or boolean as it was spelled.
    pub fn text(&self) -> Option<String> {
        match &self.data {
            Data::Scalar(Scalar::Text(text)) => Some(text.clone()),
            Data::Scalar(Scalar::Other(value)) => value.scalar_text(),
            _ => None,
        }
    }

    /// A map's entry by its key, or a list's item by its number.
    pub fn child(&self, key: &str) -> Option<&Self> {
        self.child_near(0, key)
    }

    /// As [`Self::child`], with no search if the entry is at `place`.
    pub fn child_near(&self, place: usize, key: &str) -> Option<&Self> {
        match &self.data {
            Data::Scalar(_) => None,
            Data::List(items) => items.get(key.parse::<usize>().ok()?),
            Data::Map(map) => {
                let find =
                    |key: Scalar| map.get(place).into_iter().chain(map).find(|it| it.0 == key);
                let typed = || find(super::scalar::plain(key).into());
                find(Scalar::Text(key.into())).or_else(typed).map(|(_, node)| node)
            }
        }
    }

    /// The type as a message names it: "a list".
    pub fn kind(&self) -> &'static str {
        match &self.data {
            Data::Scalar(value) => value.to_value().kind(),
            Data::List(_) => "a list",
            Data::Map(_) => "a map",
        }
    }
}
