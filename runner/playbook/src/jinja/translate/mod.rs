//! From Salt's Jinja to the template that minijinja runs.
//!
//! minijinja keeps the control flow: scopes, loops, macros, includes and inheritance. Every
//! operation on a value becomes a call of one of the `runtime` hooks, which gives it Python's
//! meaning and learns the author's line: `{{ a.b }}` runs as
//! `{{ a|_attribute(LINE, "b", "a")|_print(LINE) }}`. Our own variables start with `__`.

mod batch;
mod expressions;
mod imports;
mod macros;
mod statements;
mod tags;
mod trimming;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use minijinja::machinery::{Span, ast, parse};
use saltern_model::{Diagnostic, Position};
use sha2::{Digest, Sha256};

use super::outline::{Mention, NameKind, Outline};
use super::runtime::batch::Batches;
use super::sources::Site;
use tags::Tag;
pub use trimming::Trimming;

pub struct Translated {
    pub code: String,
    pub start: Site,
    pub outline: Outline,
    /// With the file's own `#jinja2:` line applied. It holds for the file's imports too.
    pub trimming: Trimming,
    /// Jinja drops a last newline, and Salt puts it back on the outermost template.
    pub ends_with_newline: bool,
    /// Of its text.
    pub digest: [u8; 32],
    /// For a file with no Jinja in it: what importing it gives, once that is known.
    pub constant: Option<OnceLock<minijinja::Value>>,
}

pub fn translate(
    text: &str,
    (position, start): (&Position, Site),
    trimming: Trimming,
    marks_branches: bool,
    batches: Option<&Batches>,
) -> Result<Translated, Diagnostic> {
    let digest = Sha256::digest(text).into();
    let constant = ["{{", "{%", "{#"].iter().all(|it| !text.contains(it)).then(OnceLock::new);
    let text =
        text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
    let (trimming, text) = trimming.with_header(text).map_err(|error| error.at(position))?;
    let standard = tags::standardize(&text, trimming.syntax(), position)?;
    let tree = parse(&standard.text, "", trimming.syntax())
        .map_err(|error| standard.explain(&error, position))?;
    let mut translator = Translator {
        source: &standard.text,
        newlines: standard.text.match_indices('\n').map(|(offset, _)| offset).collect(),
        tags: &standard.tags,
        position,
        start,
        marks_branches,
        batches,
        out: String::new(),
        outline: Outline::default(),
        guarded: BTreeSet::new(),
        branch: None,
        names: macros::Names::default(),
        imports_alone: false,
        silent: false,
        in_loop_body: false,
    };
    translator.statement(&tree);
    let Translator { out, mut outline, guarded, imports_alone, names, .. } = translator;
    outline.mentions.retain(|it| {
        it.kind != NameKind::Function || !(guarded.contains(&it.name) || names.assigns("salt"))
    });
    let code = if imports_alone { format!("{}{out}", imports::IMPORT_ALONE) } else { out };
    Ok(Translated {
        code,
        start,
        outline,
        trimming,
        ends_with_newline: text.ends_with('\n'),
        digest,
        constant,
    })
}

struct Translator<'a> {
    source: &'a str,
    newlines: Vec<usize>,
    tags: &'a BTreeMap<usize, Tag>,
    position: &'a Position,
    start: Site,
    marks_branches: bool,
    /// None for text that is no file, whose batches would pile up with each host.
    batches: Option<&'a Batches>,
    out: String,
    outline: Outline,
    /// Functions whose existence the file tests.
    guarded: BTreeSet<String>,
    /// The branch that is being translated.
    branch: Option<usize>,
    names: macros::Names,
    imports_alone: bool,
    /// After `extends`, only blocks and macros print.
    silent: bool,
    /// Whether `break` and `continue` can reach a loop from here.
    in_loop_body: bool,
}

impl Translator<'_> {
    fn lines_before(&self, offset: u32) -> usize {
        self.newlines.partition_point(|newline| *newline < offset as usize)
    }

    fn site(&self, span: Span) -> u64 {
        self.start.lines_down(self.lines_before(span.start_offset)).0
    }

    fn position_at(&self, offset: u32) -> Position {
        let line = self.position.line.saturating_add(self.lines_before(offset) as u32);
        Position::new(self.position.file.clone(), line)
    }

    fn mention(&mut self, kind: NameKind, name: &str, span: Span) {
        let position = self.position_at(span.start_offset);
        self.outline.mentions.push(Mention { kind, name: name.into(), position });
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn literal_text<'a>(expression: &'a ast::Expr) -> Option<&'a str> {
    match expression {
        ast::Expr::Const(constant) => constant.value.as_str(),
        _ => None,
    }
}
