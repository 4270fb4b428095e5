//! PyYAML's `safe_dump`.

use super::entries;
use super::yaml_scalar::{Quotes, spell};
use crate::Value;

/// A longer key must be written after `? `.
const LONGEST_SIMPLE_KEY: usize = 128;

#[derive(Clone, Debug)]
pub struct YamlStyle {
    /// Brackets everywhere, nowhere, or with `None` only around what holds no list or map.
    pub flow: Option<bool>,
    pub indent: usize,
    /// A line is folded at the first space past this column.
    pub width: usize,
    /// Whether other characters than ASCII are written as they are.
    pub unicode: bool,
    pub sort_keys: bool,
    /// Whether `1.30` stays as it was written, where PyYAML writes `1.3`.
    pub keep_spelling: bool,
}

impl Default for YamlStyle {
    fn default() -> Self {
        Self {
            flow: Some(false),
            indent: 2,
            width: 80,
            unicode: false,
            sort_keys: true,
            keep_spelling: false,
        }
    }
}

impl YamlStyle {
    /// With no final newline.
    pub fn dump(&self, value: &Value) -> String {
        let indent = if (2..10).contains(&self.indent) { self.indent } else { 2 };
        let style = &Self { indent, ..self.clone() };
        let mut page =
            Page { style, text: String::new(), column: 0, is_spaced: true, is_margin: true };
        page.node(value, None, Within::Block);
        page.text
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Block,
    /// After `key:`, where a list is not indented.
    BlockValue,
    Flow,
}

struct Page<'a> {
    style: &'a YamlStyle,
    text: String,
    column: usize,
    /// Whether a word may follow with no space before it.
    is_spaced: bool,
    /// Whether the line holds only spaces and dashes so far.
    is_margin: bool,
}

fn is_scalar(value: &Value) -> bool {
    !matches!(value, Value::List(_) | Value::Map(_))
}

impl Page<'_> {
    fn put(&mut self, text: &str) {
        self.text += text;
        self.column += text.chars().count();
        (self.is_spaced, self.is_margin) = (false, false);
    }

    fn word(&mut self, text: &str) {
        if !self.is_spaced {
            self.put(" ");
        }
        self.put(text);
    }

    fn break_line(&mut self) {
        self.text.push('\n');
        (self.column, self.is_margin) = (0, true);
    }

    /// Goes to this column, on a new line unless this one is still in its margin.
    fn start_line(&mut self, indent: usize) {
        if !self.is_margin || self.column > indent || self.column == indent && !self.is_spaced {
            self.break_line();
        }
        self.put(&" ".repeat(indent - self.column));
        (self.is_spaced, self.is_margin) = (true, true);
    }

    fn bullet(&mut self, indent: usize, mark: &str) {
        self.start_line(indent);
        self.put(mark);
        self.is_margin = true;
    }

    /// `outer` is the indentation of what holds the value.
    fn node(&mut self, value: &Value, outer: Option<usize>, within: Within) {
        let inner = outer.unwrap_or(0) + self.style.indent;
        let children: Vec<_> = match value {
            Value::List(items) => items.iter().map(|item| (None, item)).collect(),
            Value::Map(map) => {
                let pairs = entries(map, self.style.sort_keys).into_iter();
                pairs.map(|(key, item)| (Some(key), item)).collect()
            }
            scalar => return self.scalar(scalar, Some(inner), within),
        };
        let is_flat = || children.iter().all(|(_, child)| is_scalar(child));
        if within == Within::Flow || children.is_empty() || self.style.flow.unwrap_or_else(is_flat)
        {
            let (open, close) = if value.as_map().is_some() { ("{", "}") } else { ("[", "]") };
            self.word(open);
            self.flow(&children, inner);
            return self.put(close);
        }
        let is_level = outer.is_none() || within == Within::BlockValue && value.as_list().is_some();
        self.block(&children, if is_level { outer.unwrap_or(0) } else { inner });
    }

    fn block(&mut self, children: &[(Option<&Value>, &Value)], indent: usize) {
        for (key, child) in children {
            let mut within = Within::Block;
            match key {
                None => self.bullet(indent, "-"),
                Some(key) if is_simple(key) => {
                    self.start_line(indent);
                    self.scalar(key, None, within);
                    self.put(":");
                    within = Within::BlockValue;
                }
                Some(key) => {
                    self.bullet(indent, "?");
                    self.node(key, Some(indent), within);
                    self.bullet(indent, ":");
                }
            }
            self.node(child, Some(indent), within);
        }
    }

    fn flow(&mut self, children: &[(Option<&Value>, &Value)], indent: usize) {
        self.is_spaced = true;
        for (index, (key, child)) in children.iter().enumerate() {
            if index > 0 {
                self.put(",");
            }
            if self.column > self.style.width {
                self.start_line(indent);
            }
            if let Some(key) = key.filter(|key| is_simple(key)) {
                self.scalar(key, None, Within::Flow);
                self.put(":");
            } else if let Some(key) = key {
                self.word("?");
                self.node(key, Some(indent), Within::Flow);
                if self.column > self.style.width {
                    self.start_line(indent);
                }
                self.word(":");
            }
            self.node(child, Some(indent), Within::Flow);
        }
    }

    /// `indent` is that of its later lines. With none, it stays on one.
    fn scalar(&mut self, value: &Value, indent: Option<usize>, within: Within) {
        let (text, quotes) = spell(value, within == Within::Flow, self.style);
        let mark = match quotes {
            Quotes::None => "",
            Quotes::Single => "'",
            Quotes::Double => "\"",
        };
        self.word(mark);
        let mut previous = None;
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            let next = characters.peek().copied();
            let is_inner_space =
                character == ' ' && previous.is_some_and(|it| it != ' ') && next.is_some();
            let may_fold = is_inner_space && (next != Some(' ') || quotes == Quotes::Double);
            match indent {
                Some(indent) if character == '\n' => {
                    // One line break alone would be read as a space.
                    if previous != Some('\n') {
                        self.break_line();
                    }
                    self.break_line();
                    if next != Some('\n') {
                        self.start_line(indent);
                    }
                }
                Some(indent) if may_fold && self.column > self.style.width => {
                    self.start_line(indent);
                    self.put(if next == Some(' ') { "\\" } else { "" });
                }
                _ => self.put(character.encode_utf8(&mut [0; 4])),
            }
            previous = Some(character);
        }
        self.put(mark);
    }
}

fn is_simple(key: &Value) -> bool {
    let text = key.to_string();
    is_scalar(key) && text.len() <= LONGEST_SIMPLE_KEY && !text.contains(['\n', '\r'])
}
