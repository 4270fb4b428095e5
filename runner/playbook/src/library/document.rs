//! One file, rendered by its `#!` line into data that knows its author's lines.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use saltern_model::{Call, CallError, Code, Diagnostic, Functions, Map, Position, Value};

use super::{Library, Sls};
use crate::HostView;
use crate::jinja::{HostData, Rendered};
use crate::yaml::{self, Data, Entries, Node, Parsed, RepeatedKey, Scalar, YamlError};

/// A rendered data file, such as a roster.
pub struct Document {
    pub value: Value,
    root: Node,
    source: Source,
}

impl Document {
    /// The line of the deepest key of `path` that exists. A list's items are named by number.
    pub fn locate(&self, path: &[&str]) -> Position {
        let found = path.iter().scan((&self.root, Some(&self.value)), |(node, value), key| {
            let entry = value.and_then(|it| it.as_map()?.get_full(*key));
            *value = entry.map(|(.., inner)| inner);
            *node = node.child_near(entry.map_or(0, |(place, ..)| place), key)?;
            Some(*node)
        });
        self.source.position(found.last().unwrap_or(&self.root).offset)
    }
}

/// The text that was parsed, and the way back from it to what the author wrote.
pub(crate) enum Source {
    /// With where the last position was found.
    Template(Rendered, AtomicUsize),
    Plain {
        text: String,
        file: Arc<str>,
        newlines: Vec<usize>,
    },
}

impl Source {
    fn plain(text: &str, file: Arc<str>) -> Self {
        let text =
            text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        let newlines = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self::Plain { text, file, newlines }
    }

    fn text(&self) -> &str {
        match self {
            Self::Template(rendered, _) => &rendered.text,
            Self::Plain { text, .. } => text,
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        match self {
            Self::Template(rendered, last) => rendered.position_near(offset, last),
            Self::Plain { file, newlines, .. } => {
                let line = newlines.partition_point(|newline| *newline < offset) + 1;
                Position::new(file.clone(), u32::try_from(line).unwrap_or(u32::MAX))
            }
        }
    }

    /// The error for a part that has the wrong type.
    pub fn misshapen(&self, node: &Node, what: &str, wanted: &str, hint: &str) -> Diagnostic {
        let message = format!("{what} must be {wanted}, but it is {}", node.kind());
        Diagnostic::error(Code::BadStructure, message).at(&self.position(node.offset)).hint(hint)
    }

    /// The keys of a whole file. An empty file has none.
    pub fn entries(&self, root: Node) -> Result<Entries, Diagnostic> {
        match root.data {
            Data::Map(entries) => Ok(entries),
            Data::Scalar(Scalar::Null) => Ok(Entries::new()),
            Data::List(items) if items.is_empty() => Ok(Entries::new()),
            _ => Err(self.misshapen(&root, "this file", "a map", "start each entry with `key:`")),
        }
    }

    /// The items under a key such as `include`.
    pub fn items(&self, node: Node, key: &str) -> Result<Vec<Node>, Diagnostic> {
        let hint = "put each entry on a line of its own after `- `; an empty list is `[]`";
        match node.data {
            Data::List(items) => Ok(items),
            _ => Err(self.misshapen(&node, &format!("`{key}`"), "a list", hint)),
        }
    }

    pub fn repeated_key(&self, repeat: &RepeatedKey) -> Diagnostic {
        let first = self.position(repeat.first);
        let message = format!("the key `{}` appears twice, first at {first}", repeat.key);
        let error = Diagnostic::error(Code::DuplicateKey, message)
            .at(&self.position(repeat.dropped.offset));
        error.hint("remove or rename one of them")
    }

    fn parse(&self, is_json: bool) -> Result<Parsed, Diagnostic> {
        match is_json {
            true => {
                yaml::parse_json(self.text()).map_err(|it| self.syntax_error(Code::BadJson, it))
            }
            false => {
                let kept =
                    if let Self::Template(it, _) = self { it.parsed.as_deref() } else { None };
                yaml::parse(self.text(), kept).map_err(|it| self.syntax_error(Code::BadYaml, it))
            }
        }
    }

    fn syntax_error(&self, code: Code, error: YamlError) -> Diagnostic {
        let found = Diagnostic::error(code, error.message).at(&self.position(error.offset));
        Diagnostic { hint: error.hint, ..found }
    }
}

#[derive(Default)]
struct Pipeline {
    jinja: bool,
    json: bool,
    gpg: bool,
    /// Whether `yaml` or `json` comes before the modules' renderers, or there are none.
    parses: bool,
    /// Modules' renderers, each with the words after its name.
    own: Vec<(String, String)>,
}

impl Pipeline {
    fn of(text: &str, functions: &dyn Functions) -> Result<Self, Diagnostic> {
        let first =
            text.trim_start_matches('\u{feff}').split(['\r', '\n']).next().unwrap_or_default();
        let line = first.strip_prefix("#!").filter(|line| !line.starts_with('/'));
        let mut pipeline = Self::default();
        for part in line.unwrap_or("jinja|yaml").split('|') {
            let (name, argline) = part.trim().split_once(' ').unwrap_or((part.trim(), ""));
            match name {
                "jinja" | "yaml_jinja" | "json_jinja" | "json" | "yaml"
                    if pipeline.own.is_empty() =>
                {
                    pipeline.jinja |= name.ends_with("jinja");
                    pipeline.json |= name.starts_with("json");
                    pipeline.parses |= name != "jinja";
                }
                "yaml" if !pipeline.parses => pipeline.own.push((name.into(), String::new())),
                _ if functions.names().contains(&format!("{name}.render")) => {
                    pipeline.own.push((name.into(), argline.trim().into()));
                }
                "gpg" => pipeline.gpg = true,
                other => return Err(unsupported_renderer(other)),
            }
        }
        pipeline.parses |= pipeline.own.is_empty();
        Ok(pipeline)
    }

    /// What comes out of a module has no lines, so all of it stands at the first.
    fn finish(&self, mut data: Value, functions: &dyn Functions) -> Result<Parsed, Diagnostic> {
        for (name, argline) in &self.own {
            let mut call = Call::new(&format!("{name}.render"), [data.clone()]);
            call.named.extend((!argline.is_empty()).then(|| ("argline".into(), argline.into())));
            data = match name.as_str() {
                "yaml" => yaml::load(&data.to_string())
                    .map_err(|it| Diagnostic::error(Code::BadYaml, it.message))?,
                _ => functions.call(&call).map_err(|error| match error {
                    CallError::Failed(error) => error,
                    CallError::Unknown => unsupported_renderer(name),
                })?,
            };
        }
        Ok(Parsed { root: Node::of(data), repeats: Vec::new() })
    }
}

fn unsupported_renderer(name: &str) -> Diagnostic {
    let hint = match name {
        "gpg" | "nacl" | "aws_kms" => "encrypt the pillar file with SOPS instead",
        _ => {
            "use `jinja`, `yaml` or `json`, or put a module of that name, with a function `render`, under `_modules/`"
        }
    };
    let message = format!("saltern does not run the `{name}` renderer");
    Diagnostic::error(Code::UnsupportedRenderer, message).hint(hint)
}

impl Library {
    /// Renders one file by its `#!` line, `jinja|yaml` by default.
    pub fn document(&self, host: &HostView, path: &str) -> Result<Document, Vec<Diagnostic>> {
        let file = Sls { name: String::new(), path: path.into() };
        let (root, source) = self.render_data(host, &file, &Map::default())?;
        Ok(Document { value: root.clone().into_value(), root, source })
    }

    /// As [`Self::render`], with a repeated key as an error.
    pub(super) fn render_data(
        &self,
        host: &HostView,
        sls: &Sls,
        context: &Map,
    ) -> Result<(Node, Source), Vec<Diagnostic>> {
        let (Parsed { root, repeats }, source) = self.render(&HostData::new(host), sls, context)?;
        if !repeats.is_empty() {
            return Err(repeats.iter().map(|repeat| source.repeated_key(repeat)).collect());
        }
        Ok((root, source))
    }

    pub(crate) fn render(
        &self,
        host: &HostData,
        sls: &Sls,
        context: &Map,
    ) -> Result<(Parsed, Source), Vec<Diagnostic>> {
        let file = self.tree.find(&sls.path).map_err(Diagnostic::from)?.shown;
        let start = Position::new(file.clone(), 1);
        let bytes =
            self.tree.read(&sls.path).map_err(|error| Diagnostic::from(error).at(&start))?;
        let text = std::str::from_utf8(&bytes).map_err(|error| {
            let lossy =
                Source::plain(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]), file);
            let error = Diagnostic::error(Code::NotUtf8, "this line is not UTF-8 text");
            error.at(&lossy.position(usize::MAX)).hint("save the file as UTF-8")
        })?;
        let functions = host.view.functions.as_ref();
        let pipeline = Pipeline::of(text, functions).map_err(|error| error.at(&start))?;
        let source = if pipeline.jinja {
            let variables = sls.variables(&self.name, context);
            Source::Template(self.renderer.render(&sls.path, host, &variables)?, 0.into())
        } else {
            Source::plain(text, start.file.clone())
        };
        // The gpg renderer leaves a file alone unless it holds an encrypted block.
        if let Some(offset) = pipeline.gpg.then(|| source.text().find("-BEGIN PGP MESS")).flatten()
        {
            return Err(unsupported_renderer("gpg").at(&source.position(offset)).into());
        }
        let finish = |data| pipeline.finish(data, functions).map_err(|error| error.at(&start));
        if !pipeline.parses {
            let text = source.text().split_once('\n').unwrap_or_default().1;
            return Ok((finish(text.into())?, source));
        }
        let parsed = source.parse(pipeline.json)?;
        let has_any = source.text().contains("\u{a0}");
        match has_any.then(|| key_after_no_break_space(&parsed.root)).flatten() {
            Some(offset) => {
                let error = Diagnostic::error(
                    Code::BadYaml,
                    "this line's indentation would become a part of its key",
                );
                Err(error.at(&source.position(offset)).hint(yaml::NO_BREAK_SPACE).into())
            }
            None if pipeline.own.is_empty() => Ok((parsed, source)),
            None => Ok((
                Parsed { repeats: parsed.repeats, ..finish(parsed.root.into_value())? },
                source,
            )),
        }
    }
}

fn key_after_no_break_space(node: &Node) -> Option<usize> {
    match &node.data {
        Data::Scalar(_) => None,
        Data::List(items) => items.iter().find_map(key_after_no_break_space),
        Data::Map(entries) => entries.iter().find_map(|(key, item)| {
            let is_odd = key.as_str().is_some_and(|key| key.starts_with('\u{a0}'));
            is_odd.then_some(item.offset).or_else(|| key_after_no_break_space(item))
        }),
    }
}
