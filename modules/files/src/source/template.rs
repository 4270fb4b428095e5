//! `template`, `context` and `defaults`: sources and text through Jinja.

use saltern_contract::{Args, Context, Kind, Signature};
use saltern_model::{
    Call, CallError, Code, Diagnostic, Map, Position, Template, Value, encode, is_binary,
};

use super::{Origin, Origins, TreeFile};
use crate::file::accumulated;

pub struct Rendering<'a> {
    args: &'a Args,
    context: &'a Context<'a>,
    /// Of `source`, or else of the function.
    position: &'a Position,
    /// `None` if the text is to be taken as it is.
    variables: Option<Map>,
}

impl<'a> Rendering<'a> {
    pub fn declare(signature: Signature, by_default: bool) -> Signature {
        let about = "`jinja` to render the source or text as a template.";
        match by_default {
            true => signature.default("template", Kind::Any, "jinja", about),
            false => signature.optional("template", Kind::Any, about),
        }
        .optional("context", Kind::Map, "Variables for the template.")
        .optional("defaults", Kind::Map, "Variables that `context` may override.")
    }

    pub fn read(args: &'a Args, context: &'a Context) -> Result<Self, Diagnostic> {
        let variables = match args.get("template").filter(|engine| engine.is_truthy()) {
            None => None,
            Some(engine) if engine.as_str() == Some("jinja") => Some(variables(args, context)),
            Some(other) => {
                let message = format!("saltern does not implement `template: {other}`");
                let error = Diagnostic::error(Code::UnsupportedArgument, message);
                return Err(error.at(args.position("template")).hint("use `template: jinja`"));
            }
        };
        Ok(Self { args, context, position: args.position("source"), variables })
    }

    fn render(&self, template: Template, name: &str, source: Value) -> Result<Vec<u8>, Diagnostic> {
        let mut variables =
            Map::from_iter([("name".into(), name.into()), ("source".into(), source)]);
        for extra in self.args.variables() {
            let is_read = self.context.templates.reads(template, &extra.name);
            if !is_read.map_err(|it| it.at(self.position))?
                && !self.is_meant_as_context(&extra.name)
            {
                let mut error = extra.unknown.clone();
                error.message += ", and its template reads no such variable";
                return Err(error);
            }
            variables.insert(extra.name.as_str().into(), extra.value.clone());
        }
        variables.extend(self.variables.clone().unwrap_or_default());
        Ok(encode(
            &self
                .context
                .templates
                .render(template, &variables)
                .map_err(|it| it.at(self.position))?,
        ))
    }

    /// Whether it follows an empty `context` or `defaults`, indented too little to be inside it.
    /// Many trees have that slip, which changes nothing in Salt.
    fn is_meant_as_context(&self, name: &str) -> bool {
        let is_extra = |key: &str| self.args.variables().iter().any(|extra| extra.name == key);
        let before = self.context.state.args.iter().take_while(|(key, _)| *key != name);
        before.filter(|(key, _)| !is_extra(key)).last().is_some_and(|(key, argument)| {
            matches!(key.as_str(), "context" | "defaults") && argument.value.is_null()
        })
    }

    /// Text from the argument at `position`, for the file `name`.
    pub fn text(
        &self,
        text: String,
        position: &Position,
        name: &str,
    ) -> Result<Vec<u8>, Diagnostic> {
        match self.variables {
            Some(_) if !is_binary(&text) => {
                self.render(Template::Inline(&text, position), name, Value::Null)
            }
            _ => Ok(encode(&text)),
        }
    }

    /// The source of the file `name`, rendered if it is a template.
    pub fn source(&self, origins: Origins, name: &str) -> Result<Origins, Diagnostic> {
        if self.variables.is_none() {
            return Ok(origins);
        }
        Ok(self.contents(&origins, name)?.map_or(origins, Origins::from))
    }

    /// `None` if the source is a path that is not on the host, at least not yet.
    pub fn contents(&self, origins: &Origins, name: &str) -> Result<Option<TreeFile>, Diagnostic> {
        for origin in origins.iter() {
            let (bytes, mode) = match origin {
                Origin::Tree(file)
                    if self.variables.is_some()
                        && !is_image(&self.context.files.read(&file.path)?) =>
                {
                    (
                        self.render(Template::File(&file.path), name, origin.shown().into())?,
                        file.mode,
                    )
                }
                Origin::Tree(file) => (self.context.files.read(&file.path)?.to_vec(), file.mode),
                Origin::Host { path, .. } if self.ask("file.file_exists", path)?.is_truthy() => {
                    let text = self.ask("file.read", path)?.to_string();
                    (self.text(text, self.position, name)?, 0o644)
                }
                Origin::Host { .. } => continue,
                Origin::Url { download, .. } => {
                    let message = format!(
                        "{download} can only be copied as it is, not rendered or read as text"
                    );
                    let error =
                        Diagnostic::error(Code::UnsupportedArgument, message).at(self.position);
                    return Err(
                        error.hint("download it with a separate file.managed state, and use that path as the source")
                    );
                }
            };
            return Ok(Some(TreeFile { mode, ..TreeFile::of_text(bytes) }));
        }
        Ok(None)
    }

    fn ask(&self, function: &str, path: &str) -> Result<Value, Diagnostic> {
        let call =
            Call { function: function.into(), positional: vec![path.into()], ..Call::default() };
        self.context.functions.call(&call).or_else(|error| match error {
            CallError::Failed(error) => Err(error.at(self.position)),
            CallError::Unknown => Ok(Value::Null),
        })
    }
}

/// Or any other binary file. UTF-16 has zeros too, and is a template that was saved wrongly.
fn is_image(bytes: &[u8]) -> bool {
    bytes.contains(&0) && !matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// What Salt gives every file template, under `defaults` and `context`.
fn variables(args: &Args, context: &Context) -> Map {
    let own = ["user", "group", "mode"]
        .map(|key| (key.into(), args.get_if_declared(key).cloned().into()));
    let mut variables = Map::from_iter(own);

    let layers = ["defaults", "context"].into_iter().filter_map(|key| args.map(key));
    variables.extend(layers.flat_map(Map::clone));
    let accumulators = accumulated::gathered(args.name(), context);
    if !accumulators.is_empty() {
        variables.insert("accumulator".into(), accumulators.into());
    }
    variables
}
