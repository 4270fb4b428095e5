//! Arguments that have passed their signature.

use std::time::Duration;

use saltern_model::{Argument, Code, Diagnostic, Map, OrderedMap, Position, Value};

pub(super) type Defaults = OrderedMap<String, Value>;

/// Each value has its declared type, and defaults are filled in. Null counts as not given,
/// unless the type is [`crate::Kind::Any`].
#[derive(Clone, Debug)]
pub struct Args {
    pub(super) given: Vec<(String, Argument)>,
    /// The signature's, for what is not given.
    pub(super) defaults: &'static Defaults,
    pub(super) variables: Vec<Variable>,
    pub(super) position: Position,
    /// The keys that may be asked for. `None` if any may, and in a release build.
    pub(super) declared: Option<Vec<String>>,
}

/// An undeclared argument, which Salt hands to the state's template.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub value: Value,
    /// The error to give unless the template reads it.
    pub unknown: Diagnostic,
}

impl Args {
    /// `key` must be one that the signature declares, as for all getters but the next four.
    pub fn get(&self, key: &str) -> Option<&Value> {
        debug_assert!(
            self.declared.as_ref().is_none_or(|keys| keys.iter().any(|known| known == key)),
            "the signature does not declare `{key}`"
        );
        self.get_if_declared(key)
    }

    /// For code that serves several signatures, some of which lack `key`.
    pub fn get_if_declared(&self, key: &str) -> Option<&Value> {
        self.argument(key).map(|argument| &argument.value).or_else(|| self.defaults.get(key))
    }

    fn argument(&self, key: &str) -> Option<&Argument> {
        self.given.iter().find(|(name, _)| name == key).map(|(_, argument)| argument)
    }

    pub fn flag_if_declared(&self, key: &str) -> bool {
        self.get_if_declared(key).is_some_and(Value::is_truthy)
    }

    pub fn text_if_declared(&self, key: &str) -> Option<&str> {
        self.get_if_declared(key)?.as_str()
    }

    pub fn texts_if_declared(&self, key: &str) -> Vec<String> {
        self.get_if_declared(key).map(|_| self.texts(key)).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        let defaults = self.defaults.iter().filter(|(key, _)| self.argument(key).is_none());
        self.given().chain(defaults.map(|(key, value)| (key.as_str(), value)))
    }

    /// Those that are not at their default.
    pub fn chosen(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.given().filter(|(key, value)| self.defaults.get(*key) != Some(value))
    }

    fn given(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.given.iter().map(|(key, argument)| (key.as_str(), &argument.value))
    }

    /// All of them, with null for each that `signature` declares and that has no value.
    pub fn with_unset(&self, signature: &super::Signature) -> Map {
        let unset = signature.parameters.iter().map(|it| (it.name.as_str().into(), Value::Null));
        unset.chain(self.iter().map(|(key, value)| (key.into(), value.clone()))).collect()
    }

    /// Those that `signature` does not declare.
    pub fn extra(&self, signature: &super::Signature) -> Map {
        let extra = self.iter().filter(|(key, _)| signature.parameter(key).is_none());
        extra.map(|(key, value)| (key.into(), value.clone())).collect()
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn name(&self) -> &str {
        self.required_text("name")
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// For an argument that is required or has a default.
    pub fn required_text(&self, key: &str) -> &str {
        self.text(key).unwrap_or_default()
    }

    /// False if not given.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_truthy)
    }

    pub fn int(&self, key: &str) -> Option<i128> {
        self.get(key)?.as_int()
    }

    /// A negative number counts as not given.
    pub fn seconds(&self, key: &str) -> Option<Duration> {
        const TEN_YEARS: f64 = 315e6;
        Duration::try_from_secs_f64(self.get(key)?.as_float()?.min(TEN_YEARS)).ok()
    }

    pub fn mode(&self, key: &str) -> Option<u32> {
        u32::from_str_radix(self.text(key)?, 8).ok()
    }

    /// Empty if not given.
    pub fn list(&self, key: &str) -> &[Value] {
        self.get(key).map_or(&[], Value::items)
    }

    pub fn texts(&self, key: &str) -> Vec<String> {
        self.list(key).iter().filter_map(Value::scalar_text).collect()
    }

    pub fn map(&self, key: &str) -> Option<&Map> {
        self.get(key)?.as_map()
    }

    /// Where the argument stands, or else where the function does.
    pub fn position(&self, key: &str) -> &Position {
        self.argument(key).map_or(&self.position, |argument| &argument.position)
    }

    /// An error at this argument's line. Add a hint.
    pub fn invalid(&self, key: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::InvalidArgument, message).at(self.position(key))
    }
}
