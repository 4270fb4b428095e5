//! Numbers, whether or not they remember how they were written.

use std::cmp::Ordering;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr, ValueKind};

use crate::jinja::Data;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// A number such as `1.30` or `0644`: it prints as written, and is its value everywhere else.
#[derive(Debug)]
pub struct Spelled(pub Data);

impl Number {
    /// A boolean counts, as in Python.
    pub fn of(value: &Value) -> Option<Self> {
        match value.kind() {
            ValueKind::Bool => Some(Self::Int(value.is_true().into())),
            ValueKind::Number if value.is_integer() => value.clone().try_into().ok().map(Self::Int),
            ValueKind::Number => value.clone().try_into().ok().map(Self::Float),
            ValueKind::Plain => {
                let Spelled(data) = value.downcast_object_ref()?;
                data.as_int().map(Self::Int).or_else(|| data.as_float().map(Self::Float))
            }
            _ => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(whole) => whole as f64,
            Self::Float(real) => real,
        }
    }

    /// Rounded towards zero.
    pub fn whole(self) -> i128 {
        match self {
            Self::Int(whole) => whole,
            Self::Float(real) => real as i128,
        }
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            _ => self.float().partial_cmp(&other.float()),
        }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(whole) => i64::try_from(whole).map_or_else(|_| whole.into(), Self::from),
            Number::Float(real) => real.into(),
        }
    }
}

impl Object for Spelled {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0.is_truthy()
    }
}
