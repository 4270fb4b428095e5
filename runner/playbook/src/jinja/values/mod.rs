//! Python's values on top of minijinja's: lists and dicts that change in place, numbers that
//! keep their spelling, and an undefined that knows what was asked for.

mod compare;
mod containers;
mod convert;
mod missing;
mod number;
mod print;
mod shared;

use std::borrow::Cow;

use minijinja::Value;
use minijinja::value::ValueKind;

pub use compare::{contains, equal, order, position, sort_by_key};
pub use containers::{Dict, Flavor, Key, List, Method};
pub use convert::{KeyOrder, deep_copy, export, export_sorted, import, import_shared};
pub use missing::Missing;
pub use number::{Number, Spelled};
pub use print::{for_output, repr};
pub use shared::Root;

use super::fault::{Fault, Outcome, check_items};

/// What Python can do with any value. Each step refuses an undefined one.
pub trait Python {
    fn list(&self) -> Option<&List>;
    fn dict(&self) -> Option<&Dict>;
    fn is_missing(&self) -> bool;
    fn defined(&self) -> Outcome<&Value>;
    fn truth(&self) -> Outcome<bool>;
    /// As `str`.
    fn text(&self) -> Outcome<Cow<'_, str>>;
    /// What a loop over it gives.
    fn items(&self) -> Outcome<Vec<Value>>;
    fn length(&self) -> Outcome<usize>;
    fn expect_dict(&self) -> Outcome<&Dict>;
    fn expect_int(&self) -> Outcome<i128>;
    /// The type as a message names it: "a list".
    fn described(&self) -> &'static str;
    /// The error for a value that is not what `wanted` describes.
    fn is_not(&self, wanted: &str) -> Fault;
}

impl Python for Value {
    fn list(&self) -> Option<&List> {
        self.downcast_object_ref()
    }

    fn dict(&self) -> Option<&Dict> {
        self.downcast_object_ref::<Dict>().filter(|dict| dict.flavor != Flavor::Namespace)
    }

    fn is_missing(&self) -> bool {
        self.is_undefined() || Missing::of(self).is_some()
    }

    fn defined(&self) -> Outcome<&Value> {
        match Missing::of(self) {
            Some(Missing::Blank) | None => Ok(self),
            Some(missing) => Err(missing.fault()),
        }
    }

    fn truth(&self) -> Outcome<bool> {
        Ok(self.defined()?.is_true())
    }

    fn text(&self) -> Outcome<Cow<'_, str>> {
        self.as_str().map_or_else(|| print::text(self).map(Cow::Owned), |text| Ok(text.into()))
    }

    fn items(&self) -> Outcome<Vec<Value>> {
        if let Some(list) = self.list() {
            Ok(list.snapshot())
        } else if let Some(dict) = self.dict() {
            Ok(dict.keys())
        } else if let Some(text) = self.as_str() {
            check_items(text.len())?;
            Ok(text.chars().map(Value::from).collect())
        } else if self.defined()?.is_missing() {
            Ok(Vec::new())
        } else {
            Err(self.is_not("a list, a map or text"))
        }
    }

    fn length(&self) -> Outcome<usize> {
        match self.len() {
            Some(length) => Ok(length),
            None => self.items().map(|items| items.len()),
        }
    }

    fn expect_dict(&self) -> Outcome<&Dict> {
        self.dict().ok_or_else(|| self.is_not("a map"))
    }

    fn expect_int(&self) -> Outcome<i128> {
        match Number::of(self) {
            Some(Number::Int(whole)) => Ok(whole),
            _ => Err(self.is_not("a whole number")),
        }
    }

    fn described(&self) -> &'static str {
        match self.kind() {
            _ if self.is_missing() => "an undefined value",
            ValueKind::None => "None",
            ValueKind::Bool => "a boolean",
            ValueKind::String => "text",
            _ if Number::of(self).is_some() => "a number",
            _ if self.dict().is_some() => "a map",
            _ => match self.list() {
                Some(list) if list.is_tuple => "a tuple",
                Some(_) => "a list",
                None => "a function, macro or module",
            },
        }
    }

    fn is_not(&self, wanted: &str) -> Fault {
        let wrong = || Fault::invalid(format!("expected {wanted}, but found {}", self.described()));
        self.defined().err().unwrap_or_else(wrong)
    }
}

pub fn none() -> Value {
    Value::from(())
}

pub fn list<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Value {
    Value::from_object(List::new(items.into_iter().map(Into::into).collect(), false))
}

pub fn tuple<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Value {
    Value::from_object(List::new(items.into_iter().map(Into::into).collect(), true))
}

/// A list of tuples.
pub fn pairs(pairs: impl IntoIterator<Item = (Value, Value)>) -> Value {
    list(pairs.into_iter().map(|(key, value)| tuple([key, value])))
}

pub fn dict<K: Into<Value>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Outcome {
    Dict::from_pairs(Flavor::Plain, pairs)
}

/// A list of what `make` gives for each item.
pub fn try_list<T>(items: impl IntoIterator<Item = T>, make: impl FnMut(T) -> Outcome) -> Outcome {
    Ok(list(items.into_iter().map(make).collect::<Outcome<Vec<_>>>()?))
}

/// The items for which `keep` holds.
pub fn try_filter(
    items: Vec<Value>,
    mut keep: impl FnMut(&Value) -> Outcome<bool>,
) -> Outcome<Vec<Value>> {
    let kept = items.into_iter().map(|item| Ok(keep(&item)?.then_some(item)));
    kept.filter_map(Result::transpose).collect()
}
