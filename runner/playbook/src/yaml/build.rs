//! From the parser's events to a tree, with aliases and merge keys resolved.

use std::collections::HashMap;

use indexmap::IndexMap;
use saltern_model::{Value, memory};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::node::NewMap;
use super::{Data, Node, Parsed, RepeatedKey, Scalar, Typing, YamlError, scalar};

pub(super) const MAX_DEPTH: usize = 100;
/// The most values that anchors and aliases may copy in one document.
const MAX_COPIED: usize = 500_000;
/// Long text counts as one value for each so many bytes.
const BYTES_PER_VALUE: usize = 100;

pub(super) enum Stop {
    /// An offset and the parser's own words.
    Syntax(usize, String),
    Refused(YamlError),
}

pub(super) struct Builder<'a> {
    original: &'a str,
    line_starts: Vec<usize>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    repeats: Vec<RepeatedKey>,
    plain: Typing,
}

fn refuse<T>(offset: usize, message: impl Into<String>, hint: &str) -> Result<T, Stop> {
    Err(Stop::Refused(YamlError::new(offset, message, hint)))
}

impl<'a> Builder<'a> {
    /// `text` is parsed. Offsets point into `original`, which has the same lines.
    pub fn new(original: &'a str, text: &'a str, plain: Typing) -> Self {
        let later_lines = original.match_indices('\n').map(|(offset, _)| offset + 1);
        Self {
            original,
            line_starts: std::iter::once(0).chain(later_lines).collect(),
            parser: Parser::new_from_str(text),
            anchors: HashMap::new(),
            copied: 0,
            repeats: Vec::new(),
            plain,
        }
    }

    pub fn document(mut self) -> Result<Parsed, Stop> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::DocumentStart(_), offset) if root.is_some() => {
                    let message = "a second YAML document starts here";
                    return refuse(offset, message, "a file holds one document: remove the `---`");
                }
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, offset) => root = Some(self.node(event, offset, 0)?),
            }
        }
        let root = root.unwrap_or(Node { offset: 0, data: Data::Scalar(Scalar::Null) });
        Ok(Parsed { root, repeats: self.repeats })
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), Stop> {
        match self.parser.next_event() {
            Some(Ok((mut event, span))) => {
                if let Event::Scalar(text, ScalarStyle::Literal | ScalarStyle::Folded, ..) =
                    &mut event
                    && text.ends_with('\n')
                    && self.ends_unfinished_last_line(span.end)
                {
                    // YAML 1.2 supplies the missing newline here. PyYAML does not.
                    text.to_mut().pop();
                }
                Ok((event, self.offset(span.start)))
            }
            Some(Err(error)) => {
                Err(Stop::Syntax(self.offset(*error.marker()), error.info().into()))
            }
            None => Ok((Event::StreamEnd, self.original.len())),
        }
    }

    fn ends_unfinished_last_line(&self, end: Marker) -> bool {
        let last = &self.original[self.line_starts.last().copied().unwrap_or(0)..];
        end.line() >= self.line_starts.len()
            && !last.trim().is_empty()
            && (end.line() > self.line_starts.len() || end.col() >= last.chars().count())
    }

    /// Always on the right line, which is all that a position keeps. The column counts
    /// characters, so after non-ASCII text it falls a little short.
    fn offset(&self, marker: Marker) -> usize {
        let last = self.original.len().saturating_sub(1);
        let start = self.line_starts.get(marker.line().saturating_sub(1)).map_or(last, |at| *at);
        let end = self.line_starts.get(marker.line()).map_or(last, |next| next - 1);
        self.original.floor_char_boundary((start + marker.col()).min(end))
    }

    fn node(&mut self, event: Event<'a>, offset: usize, depth: usize) -> Result<Node, Stop> {
        check_depth(depth, offset)?;
        memory::reserve(2 * size_of::<Value>()).map_err(|error| {
            Stop::Refused(YamlError { offset, message: error.message, hint: error.hint })
        })?;
        let (anchor, data) = match event {
            Event::Alias(anchor) => return self.alias(anchor, offset, depth),
            Event::Scalar(text, style, anchor, tag) => (
                anchor,
                Data::Scalar(typed(&text, style, tag.as_deref(), self.plain, offset)?.into()),
            ),
            Event::SequenceStart(anchor, _) => (anchor, self.list(depth)?),
            Event::MappingStart(anchor, _) => (anchor, self.map(depth)?),
            _ => return Err(Stop::Syntax(offset, "the text ends too early".into())),
        };
        let node = Node { offset, data };
        if anchor != 0 {
            charge(&mut self.copied, &node, offset, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, offset: usize, depth: usize) -> Result<Node, Stop> {
        let Some(node) = self.anchors.get(&anchor) else {
            let message = "this alias is inside the value that it refers to";
            return refuse(offset, message, "data cannot contain itself: move the alias out");
        };
        charge(&mut self.copied, node, offset, depth)?;
        Ok(Node { offset, data: node.data.clone() })
    }

    fn list(&mut self, depth: usize) -> Result<Data, Stop> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Data::List(items)),
                (event, offset) => items.push(self.node(event, offset, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Data, Stop> {
        let (mut own, mut merged) = (NewMap::default(), IndexMap::new());
        loop {
            let (mut event, offset) = self.next()?;
            // sops writes `!!merge <<`.
            if let Event::Scalar(_, _, _, tag) = &mut event {
                tag.take_if(|it| it.suffix == "merge");
            }
            let merges = match &event {
                Event::MappingEnd if merged.is_empty() => return Ok(Data::Map(own.entries)),
                Event::MappingEnd => break,
                Event::Scalar(text, ScalarStyle::Plain, _, None) => text == "<<",
                _ => false,
            };
            let Data::Scalar(key) = self.node(event, offset, depth + 1)?.data else {
                let hint = "quote the text; if this is `{{ ... }}`, Jinja did not render it";
                return refuse(offset, "a list or a map is used as a key", hint);
            };
            let (event, value_offset) = self.next()?;
            let value = Node { offset, data: self.node(event, value_offset, depth + 1)?.data };
            if merges {
                merge_into(&mut merged, value)?;
                continue;
            }
            if let Some((key, first, dropped)) = own.add(key, value) {
                self.repeats.push(RepeatedKey { key, first, dropped, at_top: depth == 0 });
            }
        }
        let own: IndexMap<_, _> = own.entries.into_iter().collect();
        merged.retain(|key, _| !own.contains_key(key));
        Ok(Data::Map(merged.into_iter().chain(own).collect()))
    }
}

/// Of several maps after `<<`, the first wins.
fn merge_into(merged: &mut IndexMap<Scalar, Node>, source: Node) -> Result<(), Stop> {
    let sources = match source.data {
        Data::List(items) => items,
        _ => vec![source],
    };
    for source in sources.into_iter().rev() {
        let message = format!("`<<` merges maps, but this is {}", source.kind());
        let Data::Map(map) = source.data else {
            return refuse(source.offset, message, "write `<<: *anchor`, with the anchor of a map");
        };
        merged.extend(map);
    }
    Ok(())
}

fn typed(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    plain: Typing,
    offset: usize,
) -> Result<Value, Stop> {
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain { plain(text) } else { text.into() });
    };
    let (known, name) = (tag.is_yaml_core_schema(), &tag.suffix);
    if let Some(value) = known.then(|| scalar::tagged(name, text)).flatten() {
        return Ok(value);
    }
    let message = format!(
        "YAML reads `{}{}` as a type tag, which is unknown or does not fit this value",
        if known { "!!" } else { "!" },
        name.trim_start_matches('!')
    );
    refuse(offset, message, "text that starts with `!` needs quotes; `!!binary` takes Base64")
}

fn check_depth(depth: usize, offset: usize) -> Result<(), Stop> {
    if depth > MAX_DEPTH {
        let message = format!("the data is nested more than {MAX_DEPTH} levels deep");
        return refuse(offset, message, "flatten it");
    }
    Ok(())
}

/// Counts a copy of `node` that is placed at `depth` against both limits.
fn charge(copied: &mut usize, node: &Node, offset: usize, depth: usize) -> Result<(), Stop> {
    check_depth(depth, offset)?;
    let bulk = |value: &Scalar| value.as_str().map_or(0, |text| text.len() / BYTES_PER_VALUE);
    *copied += 1;
    match &node.data {
        Data::Scalar(value) => *copied += bulk(value),
        Data::List(items) => {
            items.iter().try_for_each(|item| charge(copied, item, offset, depth + 1))?;
        }
        Data::Map(map) => {
            *copied += map.iter().map(|(key, _)| 1 + bulk(key)).sum::<usize>();
            map.iter().try_for_each(|(_, item)| charge(copied, item, offset, depth + 1))?;
        }
    }
    if *copied > MAX_COPIED {
        let message = format!("aliases expand to more than {MAX_COPIED} values");
        return refuse(offset, message, "use fewer aliases of values that hold aliases");
    }
    Ok(())
}
