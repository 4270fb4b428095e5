//! What `joiner()` and `cycler()` give: an object that answers differently each time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};

#[derive(Debug)]
pub struct Series {
    opening: Option<Value>,
    repeated: Vec<Value>,
    given: AtomicUsize,
}

impl Series {
    pub fn joiner(separator: Value) -> Self {
        Self { opening: Some("".into()), ..Self::cycler(vec![separator]) }
    }

    pub fn cycler(repeated: Vec<Value>) -> Self {
        Self { opening: None, repeated, given: AtomicUsize::new(0) }
    }

    fn at(&self, turn: usize) -> Value {
        let repeated = || self.repeated.get(turn.checked_rem(self.repeated.len())?);
        self.opening.as_ref().filter(|_| turn == 0).or_else(repeated).cloned().unwrap_or(().into())
    }

    pub fn advance(&self) -> Value {
        self.at(self.given.fetch_add(1, Ordering::Relaxed))
    }
}

impl Object for Series {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "current").then(|| self.at(self.given.load(Ordering::Relaxed)))
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State,
        name: &str,
        _: &[Value],
    ) -> Result<Value, Error> {
        match name {
            "next" => Ok(self.advance()),
            "reset" => {
                self.given.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
