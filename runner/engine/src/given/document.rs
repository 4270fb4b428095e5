//! A YAML value that knows its lines, so that a mistake or a failure can name its place.

use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, Position, Value, did_you_mean};

#[derive(Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    pub position: Position,
    /// What messages call it.
    name: String,
    /// Those that its entries or items are on.
    lines: Vec<Line>,
}

#[derive(Clone, Copy)]
struct Line {
    number: u32,
    indent: usize,
    /// Where its text starts after a list's dash.
    after_dash: Option<usize>,
}

pub type Fields<'a> = IndexMap<String, Node<'a>>;

impl<'a> Node<'a> {
    pub fn root(value: &'a Value, file: &str, text: &str) -> Self {
        let line = |(line, number): (&str, u32)| {
            let (rest, column) = (line.trim_start(), |rest: &str| line.len() - rest.len());
            let item = rest.strip_prefix('-').filter(|it| it.is_empty() || it.starts_with(' '));
            let after_dash = item.map(|item| column(item.trim_start()).max(column(rest) + 2));
            // A list may stand in its key's own column.
            let indent = column(rest) + usize::from(item.is_some());
            let is_empty = rest.is_empty() || rest.starts_with('#') || rest.trim_end() == "---";
            (!is_empty).then_some(Line { number, indent, after_dash })
        };
        let lines = text.lines().zip(1..).filter_map(line).collect();
        Self { value, position: Position::new(file, 1), name: "a test".into(), lines }
    }

    /// The value of a state's argument, all on that argument's line.
    pub(super) fn of_argument(value: &'a Value, name: &str, position: &Position) -> Self {
        Self { value, position: position.clone(), name: format!("`{name}`"), lines: Vec::new() }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::InvalidFile, message).at(&self.position)
    }

    pub fn must_be(&self, what: &str) -> Diagnostic {
        let found =
            self.value.scalar_text().map_or(self.value.kind().into(), |it| format!("`{it}`"));
        self.error(format!("{} must be {what}, and is {found}", self.name))
            .hint("docs/playbook-tests.md has the form of a test")
    }

    /// In flow style they all have this node's line.
    fn children(&self, values: Vec<(String, &'a Value)>) -> Vec<Self> {
        let least = self.lines.iter().map(|line| line.indent).min();
        let blocks: Vec<_> = self.lines.chunk_by(|_, next| Some(next.indent) != least).collect();
        let is_block_style = blocks.len() == values.len();
        let child = |(index, (name, value)): (usize, _)| {
            let block =
                blocks.get(index).filter(|_| is_block_style).and_then(|it| it.split_first());
            let Some((first, rest)) = block else {
                return Self { value, name, position: self.position.clone(), lines: Vec::new() };
            };
            let own = first.after_dash.map(|indent| Line { indent, after_dash: None, ..*first });
            let position = Position { line: first.number, ..self.position.clone() };
            Self {
                value,
                name,
                position,
                lines: own.into_iter().chain(rest.iter().copied()).collect(),
            }
        };
        values.into_iter().enumerate().map(child).collect()
    }

    pub fn entries(&self) -> Result<Fields<'a>, Diagnostic> {
        let map = match self.value {
            Value::Null => return Ok(Fields::new()),
            other => other.as_map().ok_or_else(|| self.must_be("a map"))?,
        };
        let nodes = self.children(map.iter().map(|(key, it)| (format!("`{key}`"), it)).collect());
        Ok(map.keys().map(ToString::to_string).zip(nodes).collect())
    }

    /// Its entries, whose keys must be among `known`.
    pub fn fields(&self, known: &[&[&str]]) -> Result<Fields<'a>, Diagnostic> {
        let (fields, known) = (self.entries()?, known.concat());
        match fields.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            None => Ok(fields),
            Some((key, node)) => Err(node.error(format!("{} has no key `{key}`", self.name)).hint(
                did_you_mean(key, &known).unwrap_or_else(|| format!("it has {}", known.join(", "))),
            )),
        }
    }

    /// A lone value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let name = format!("an item of {}", self.name);
        match self.value {
            Value::Null => Vec::new(),
            Value::List(items) => {
                self.children(items.iter().map(|it| (name.clone(), it)).collect())
            }
            _ => vec![self.clone()],
        }
    }

    pub fn text(&self) -> Result<String, Diagnostic> {
        self.value.scalar_text().ok_or_else(|| self.must_be("text"))
    }

    pub fn texts(&self) -> Result<Vec<String>, Diagnostic> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn flag(&self) -> Result<bool, Diagnostic> {
        self.value.as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    pub fn map(&self) -> Result<Value, Diagnostic> {
        self.entries().map(|_| self.value.clone())
    }

    pub fn mode(&self) -> Result<u32, Diagnostic> {
        let mode = u32::from_str_radix(&self.text()?, 8).ok().filter(|mode| *mode <= 0o7777);
        mode.ok_or_else(|| self.must_be("a mode such as '0644'"))
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
        let typed = self.value.to_string();
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&typed));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        chosen.map(|(_, it)| *it).ok_or_else(|| self.must_be(&format!("one of {}", words())))
    }

    /// `false` or nothing, for a thing that is not there.
    pub fn is_absence(&self) -> bool {
        matches!(self.value, Value::Null | Value::Bool(false))
    }
}

/// What `read` makes of a field that may be left out.
pub fn optional<'a, T>(
    fields: &Fields<'a>,
    key: &str,
    read: impl FnOnce(&Node<'a>) -> Result<T, Diagnostic>,
) -> Result<Option<T>, Diagnostic> {
    fields.get(key).map(read).transpose()
}

/// What `read` makes of each entry of such a field.
pub fn each<'a, T>(
    fields: &Fields<'a>,
    key: &str,
    read: impl Fn(&str, &Node<'a>) -> Result<T, Diagnostic>,
) -> Result<IndexMap<String, T>, Diagnostic> {
    let entries = optional(fields, key, Node::entries)?.unwrap_or_default();
    entries.into_iter().map(|(name, node)| Ok((name.clone(), read(&name, &node)?))).collect()
}
