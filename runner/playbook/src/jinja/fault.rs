//! How a step of a template fails, and the limits that every render is held to.

use saltern_model::{Code, Diagnostic};

/// One unit is about one instruction, or 32 bytes made.
pub const FUEL: u64 = 20_000_000;
/// Of a template's file, of its output and of any text that it makes.
pub const MAX_BYTES: usize = 32 << 20;
/// Of one list, and of all the parts of one value.
pub const MAX_ITEMS: usize = 2_000_000;
pub const MAX_VALUE_DEPTH: usize = 128;
/// Of renders that `slsutil.renderer` starts inside one another.
pub const MAX_NESTED_RENDERS: usize = 8;
/// Past this many, a render stops looking for more.
pub const MAX_ERRORS: usize = 20;

pub type Outcome<T = minijinja::Value> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    /// The render goes on where it can, to find more errors.
    Error(Diagnostic),
    /// The render ends here.
    Fatal(Diagnostic),
    /// Worded later, where the variables that do exist are known.
    Variable(String),
    /// Follows from an error that was recorded already.
    Reported,
}

impl Fault {
    /// An operation that does not fit its values.
    pub fn invalid(message: impl Into<String>) -> Self {
        let hint = "to see a value, print it with `{{ raise(value|json) }}`";
        Diagnostic::error(Code::TemplateError, message).hint(hint).into()
    }

    pub fn limit(message: impl Into<String>) -> Self {
        let hint = "look for a loop, macro, import or value that repeats itself without end";
        Self::Fatal(Diagnostic::error(Code::TemplateLimit, message).hint(hint))
    }

    /// A name that does not exist, with the closest that does, or else `hint`.
    pub fn unknown<S: AsRef<str>>(
        (code, message): (Code, String),
        name: &str,
        known: impl IntoIterator<Item = S>,
        hint: &str,
    ) -> Self {
        let hint = saltern_model::did_you_mean(name, known).unwrap_or_else(|| hint.into());
        Diagnostic::error(code, message).hint(hint).into()
    }
}

impl From<Diagnostic> for Fault {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

impl From<minijinja::Error> for Fault {
    fn from(error: minijinja::Error) -> Self {
        // An include wraps the error of the file that it ran.
        let mut cause = &error;
        while let Some(inner) = std::error::Error::source(cause).and_then(|e| e.downcast_ref()) {
            cause = inner;
        }
        match cause.detail() {
            _ if cause.kind() == minijinja::ErrorKind::OutOfFuel => {
                Self::limit(format!("the template is still running after {FUEL} steps"))
            }
            Some(detail) if detail.starts_with("recursion limit") => {
                Self::limit("macros, includes or imports are nested too deeply")
            }
            Some(detail) => Self::invalid(detail),
            None => Self::invalid(cause.kind().to_string()),
        }
    }
}

pub fn check_bytes(bytes: usize) -> Outcome<()> {
    if bytes > MAX_BYTES {
        return Err(Fault::limit(format!("the template's output is over {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// For what a render has just made. All renders and all that they have produced count together.
pub fn reserve(bytes: usize) -> Outcome<()> {
    let reserved = saltern_model::memory::reserve(bytes);
    reserved.map_err(|error| Fault::Fatal(Diagnostic { code: Code::TemplateLimit, ..error }))
}

pub fn check_items(items: usize) -> Outcome<()> {
    if items > MAX_ITEMS {
        return Err(Fault::limit(format!("a value has over {MAX_ITEMS} items")));
    }
    Ok(())
}

/// Bounds one pass over a value, which may hold itself, or one part many times over.
#[derive(Default)]
pub struct Walk {
    depth: usize,
    items: usize,
    bytes: usize,
}

impl Walk {
    pub fn descend<T>(&mut self, visit: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth >= MAX_VALUE_DEPTH {
            let message =
                format!("a value contains itself, or is over {MAX_VALUE_DEPTH} levels deep");
            return Err(Fault::limit(message));
        }
        self.items += 1;
        check_items(self.items)?;
        self.depth += 1;
        let result = visit(self);
        self.depth -= 1;
        result
    }

    pub fn copy(&mut self, text: &str) -> Outcome<()> {
        self.bytes += text.len();
        reserve(text.len() + size_of::<saltern_model::Value>())?;
        check_bytes(self.bytes)
    }
}
