//! Data that remembers where in the text each part stood.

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
    Map(Entries),
}

/// No key is there twice. Most maps of an SLS have one entry, which a hash table would dwarf.
pub(crate) type Entries = Vec<(Value, Node)>;

pub(crate) fn take_entry(entries: &mut Entries, key: &str) -> Option<Node> {
    let place = entries.iter().position(|(own, _)| own.as_str() == Some(key))?;
    Some(entries.remove(place).1)
}

/// The entries of a map that is being read.
#[derive(Default)]
pub(super) struct NewMap {
    pub entries: Entries,
    /// Only for a long map.
    places: Option<foldhash::HashMap<Value, usize>>,
}

impl NewMap {
    const SHORT: usize = 8;

    /// If the key is taken, `node` comes back with the offset of the first.
    pub fn add(&mut self, key: Value, node: Node) -> Option<(Value, usize, Node)> {
        let Self { entries, places } = self;
        let first = if entries.len() < Self::SHORT {
            entries.iter().find(|(own, _)| *own == key)
        } else {
            let all = || entries.iter().map(|(key, _)| key.clone()).zip(0..).collect();
            entries.get(*places.get_or_insert_with(all).entry(key.clone()).or_insert(entries.len()))
        };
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
        self.child_near(0, key)
    }

    /// As [`Self::child`], with no search if the entry is at `place`.
    pub fn child_near(&self, place: usize, key: &str) -> Option<&Self> {
        match &self.data {
            Data::Scalar(_) => None,
            Data::List(items) => items.get(key.parse::<usize>().ok()?),
            Data::Map(map) => {
                let find =
                    |key: Value| map.get(place).into_iter().chain(map).find(|it| it.0 == key);
                let typed = || find(super::scalar::plain(key));
                find(key.into()).or_else(typed).map(|(_, node)| node)
            }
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
