//! Jinja as Salt sets it up.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior};
use saltern_model::{
    Call, CallError, Diagnostic, FileTree, Map, Position, Template, Templates, Value,
};

use crate::HostView;

/// Renders one tree's templates, parsing each once for the whole fleet.
pub struct Renderer {
    tree: Arc<dyn FileTree>,
    environment: Environment<'static>,
}

/// A template's output, and where each part of it was written.
pub struct Rendered {
    pub text: String,
    start: Position,
}

impl Rendered {
    /// The author's line for a byte of `text`.
    pub fn position(&self, offset: usize) -> Position {
        let breaks = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Position::new(self.start.file.clone(), self.start.line + breaks as u32)
    }
}

impl Renderer {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("json", minijinja::filters::tojson);
        let files = tree.clone();
        environment.set_loader(move |path| {
            Ok(files.read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        });
        Self { tree, environment }
    }

    /// Checks a template's syntax.
    pub fn parse(&self, path: &str) -> Result<(), Diagnostic> {
        let start = Position::new(self.tree.find(path)?.shown, 1);
        self.environment.get_template(path).map(drop).map_err(|error| explain(&error, &start))
    }

    /// Renders an SLS, top or pillar file.
    pub fn render(
        &self,
        path: &str,
        host: &HostView,
        context: &Map,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        let (text, start) = self.read(path)?;
        Ok(Rendered { text: self.run(&text, &start, host, context)?, start })
    }

    /// Calls a `salt[...]` function as a template would, for `exec` and the mine.
    pub fn call(&self, host: &HostView, call: &Call) -> Result<Value, Diagnostic> {
        call_function(host, call)
    }

    fn read(&self, path: &str) -> Result<(String, Position), Diagnostic> {
        let text = String::from_utf8_lossy(&self.tree.read(path)?).into_owned();
        Ok((text, Position::new(self.tree.find(path)?.shown, 1)))
    }

    fn run(
        &self,
        text: &str,
        start: &Position,
        host: &HostView,
        context: &Map,
    ) -> Result<String, Diagnostic> {
        let own = [
            ("grains".into(), import(&host.grains)),
            ("pillar".into(), import(&host.pillar)),
            ("opts".into(), import(&host.config)),
            ("salt".into(), minijinja::Value::from_object(Salt(host.clone(), String::new()))),
        ];
        let given = context.iter().map(|(key, value)| (key.to_string(), import(value)));
        let variables = minijinja::Value::from_pairs(own.into_iter().chain(given));
        let output = self.environment.render_str(text, variables);
        let ending = if text.ends_with('\n') { "\n" } else { "" };
        Ok(output.map_err(|error| explain(&error, start))? + ending)
    }
}

fn explain(error: &Error, start: &Position) -> Diagnostic {
    let line = start.line + error.line().unwrap_or(1) as u32 - 1;
    Diagnostic::error("template-error", error.to_string())
        .at(&Position::new(start.file.clone(), line))
}

fn call_function(host: &HostView, call: &Call) -> Result<Value, Diagnostic> {
    let data = match call.function.as_str() {
        "pillar.get" => &host.pillar,
        "grains.get" => &host.grains,
        name => {
            return host.functions.call(call).map_err(|error| match error {
                CallError::Failed(diagnostic) => diagnostic,
                CallError::Unknown => {
                    Diagnostic::error("unknown-function", format!("no function `{name}`"))
                }
            });
        }
    };
    let found = call.positional.first().and_then(|key| data.traverse(&key.to_string(), ":"));
    let default = call.positional.get(1).or(call.named.get("default"));
    Ok(found.or(default).cloned().unwrap_or_else(|| "".into()))
}

fn import(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => number.value.into(),
        Value::Float(number) => number.value.into(),
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(import).collect::<Vec<_>>().into(),
        Value::Map(map) => {
            minijinja::Value::from_pairs(map.iter().map(|(key, item)| (import(key), import(item))))
        }
    }
}

fn export(value: &minijinja::Value) -> Value {
    match value.as_str() {
        Some(text) => text.into(),
        None if value.is_none() => Value::Null,
        None => crate::load_yaml(&value.to_string()).unwrap_or_default(),
    }
}

struct Salt(HostView, String);

impl std::fmt::Debug for Salt {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.1)
    }
}

impl Object for Salt {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let name = format!("{}.{key}", self.1).trim_start_matches('.').to_owned();
        Some(minijinja::Value::from_object(Self(self.0.clone(), name)))
    }

    fn call(
        self: &Arc<Self>,
        _: &mut State,
        args: &[minijinja::Value],
    ) -> Result<minijinja::Value, Error> {
        let mut call = Call { function: self.1.clone(), ..Call::default() };
        for argument in args {
            if argument.is_kwargs() {
                let named = Kwargs::try_from(argument.clone())?;
                for key in named.args() {
                    call.named.insert(key.into(), export(&named.peek(key)?));
                }
            } else {
                call.positional.push(export(argument));
            }
        }
        call_function(&self.0, &call)
            .map(|value| import(&value))
            .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    }
}

/// A renderer bound to one host, for states that render a file.
pub struct HostTemplates {
    pub renderer: Arc<Renderer>,
    pub host: HostView,
    /// The SLS that the state came from.
    pub sls: String,
}

impl Templates for HostTemplates {
    fn render(&self, template: Template, context: &Map) -> Result<String, Diagnostic> {
        let (text, start) = match template {
            Template::File(path) => self.renderer.read(path)?,
            Template::Inline(text, position) => (text.to_owned(), position.clone()),
        };
        self.renderer.run(&text, &start, &self.host, context)
    }
}
