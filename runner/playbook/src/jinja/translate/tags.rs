//! Respells what minijinja's parser does not know, such as Salt's own tags. No line moves.

use std::collections::BTreeMap;

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use saltern_model::{Code, Diagnostic, Position, did_you_mean};

/// Parsing and running recurse once for each operator in a row, and for each `elif`.
const MAX_CHAIN: usize = 500;

const BLOCKS: [&str; 13] = [
    "if",
    "for",
    "macro",
    "call",
    "filter",
    "with",
    "block",
    "autoescape",
    "set",
    "load_yaml",
    "load_json",
    "load_text",
    "profile",
];
const OTHER_TAGS: [&str; 13] = [
    "elif",
    "else",
    "do",
    "import",
    "from",
    "include",
    "extends",
    "break",
    "continue",
    "raw",
    "import_yaml",
    "import_json",
    "import_text",
];

/// What the parser's tree does not keep of a `{% ... %}`.
#[derive(Clone, Debug, Default)]
pub struct Tag {
    pub keyword: String,
    /// `with context` or `without context`, if it says either.
    pub context: Option<bool>,
}

#[derive(Default)]
pub struct Standard {
    pub text: String,
    /// By the offset in `text` of the keyword.
    pub tags: BTreeMap<usize, Tag>,
    /// The blocks that were never ended.
    open: Vec<OpenBlock>,
    copied: usize,
}

struct OpenBlock {
    keyword: String,
    offset: usize,
    branches: usize,
}

pub fn standardize(
    source: &str,
    syntax: SyntaxConfig,
    start: &Position,
) -> Result<Standard, Diagnostic> {
    let mut standard = Standard::default();
    let mut tag = Vec::new();
    // The parser meets a bad token again, and says more about it.
    for (token, span) in tokenize(source, false, syntax).map_while(Result::ok) {
        match token {
            Token::TemplateData(_) => {}
            Token::BlockEnd | Token::VariableEnd => {
                let line = |error: Diagnostic| error.at(&locate(source, range(span).start, start));
                standard.add_tag(source, &std::mem::take(&mut tag)).map_err(line)?;
            }
            token => tag.push((token, span)),
        }
    }
    check_chains(&tag).map_err(|error| error.at(&locate(source, source.len(), start)))?;
    standard.copy_to(source, source.len());
    Ok(standard)
}

fn range(span: Span) -> std::ops::Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

fn locate(text: &str, offset: usize, start: &Position) -> Position {
    let lines = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    Position::new(start.file.clone(), start.line.saturating_add(lines as u32))
}

impl Standard {
    fn copy_to(&mut self, source: &str, end: usize) {
        self.text.push_str(source.get(self.copied..end).unwrap_or_default());
        self.copied = end;
    }

    fn replace(&mut self, source: &str, span: Span, with: &str) {
        self.copy_to(source, range(span).start);
        self.text.push_str(with);
        self.copied = range(span).end;
    }

    fn add_tag(&mut self, source: &str, tokens: &[(Token, Span)]) -> Result<(), Diagnostic> {
        check_chains(tokens)?;
        let is_block = matches!(tokens, [(Token::BlockStart, _), ..]);
        if let [(Token::BlockStart, _), (Token::Ident(keyword), span), rest @ ..] = tokens {
            self.copy_to(source, range(*span).start);
            self.note(keyword, rest)?;
            self.replace(source, *span, respelled(keyword));
            if let [(Token::Ident("as"), span), ..] = rest
                && (keyword.starts_with("load_") || *keyword == "profile")
            {
                self.replace(source, *span, "");
            }
        }
        let tuple = bare_tuple(tokens);
        for (index, (token, span)) in tokens.iter().enumerate() {
            if tuple.as_ref().is_some_and(|tuple| tuple.start == index) {
                self.copy_to(source, range(*span).start);
                self.text.push_str(" (");
            }
            if matches!(token, Token::String(_)) {
                self.replace(source, *span, &python_escapes(&source[range(*span)]));
            }
            if tuple.as_ref().is_some_and(|tuple| tuple.end == index + 1) {
                self.copy_to(source, range(*span).end);
                self.text.push(')');
            }
        }
        // Jinja allows Python's colon: `{% else: %}`.
        if let Some((Token::Colon, span)) = tokens.last().filter(|_| is_block) {
            self.replace(source, *span, " ");
        }
        Ok(())
    }

    fn note(&mut self, keyword: &str, rest: &[(Token, Span)]) -> Result<(), Diagnostic> {
        let offset = self.text.len();
        let context = rest.windows(2).find_map(|pair| match pair {
            [(Token::Ident(how @ ("with" | "without")), _), (Token::Ident("context"), _)] => {
                Some(*how == "with")
            }
            _ => None,
        });
        self.tags.insert(offset, Tag { keyword: keyword.into(), context });
        let mut targets = rest.iter().take_while(|(token, _)| !matches!(token, Token::Pipe));
        let assigns = keyword == "set" && targets.any(|(token, _)| matches!(token, Token::Assign));
        if BLOCKS.contains(&keyword) && !assigns {
            self.open.push(OpenBlock { keyword: keyword.into(), offset, branches: 1 });
        } else if let Some(block) = self.open.last_mut().filter(|_| keyword == "elif") {
            block.branches += 1;
        } else if self.open.last().is_some_and(|block| ending(&block.keyword) == keyword) {
            self.open.pop();
        }
        check_chain(self.open.iter().map(|block| block.branches).sum())
    }

    /// Words a syntax error that the parser found in `text`.
    pub fn explain(&self, error: &minijinja::Error, start: &Position) -> Diagnostic {
        let detail = error.detail().map_or_else(|| error.kind().to_string(), String::from);
        let offset = error.range().map_or(0, |range| range.start);
        let syntax = |message: String, offset, hint: String| {
            let position = locate(&self.text, offset, start);
            Diagnostic::error(Code::TemplateSyntax, message).at(&position).hint(hint)
        };
        let unknown = detail.strip_prefix("unknown statement ");
        let open = self.open.iter().rfind(|block| block.offset < offset);
        if let Some(keyword) = unknown.filter(|keyword| !is_closing(keyword)) {
            let known = BLOCKS.iter().chain(&OTHER_TAGS).map(|keyword| keyword.to_string());
            let hint = did_you_mean(keyword, known.chain(BLOCKS.map(ending)));
            let hint = hint.unwrap_or_else(|| "to print a value, use `{{ ... }}`".into());
            return syntax(format!("Jinja has no tag `{keyword}`"), offset, hint);
        }
        let ended = detail.starts_with("unexpected end of input, expected end of block");
        match open.filter(|_| unknown.is_some() || ended) {
            Some(OpenBlock { keyword, offset, .. }) => {
                let hint = format!("add `{{% {} %}}`", ending(keyword));
                syntax(format!("this `{keyword}` is never closed"), *offset, hint)
            }
            None if unknown.is_some() => {
                let hint = "remove it, or look for a block that was ended too early".into();
                syntax("this tag belongs to no open block".into(), offset, hint)
            }
            None => {
                let hint = "text that only looks like Jinja goes between `{% raw %}` and \
                            `{% endraw %}`";
                syntax(format!("Jinja syntax: {detail}"), offset, hint.into())
            }
        }
    }
}

/// The tokens of values with commas between them and no brackets around, as in `for n in 1, 2`.
fn bare_tuple(tokens: &[(Token, Span)]) -> Option<std::ops::Range<usize>> {
    let is_loop = matches!(tokens, [(Token::BlockStart, _), (Token::Ident("for"), _), ..]);
    let start = match tokens {
        _ if is_loop => 1 + tokens.iter().position(|it| matches!(it.0, Token::Ident("in")))?,
        [(Token::BlockStart, _), (Token::Ident("if" | "elif"), _), ..] => 2,
        [(Token::VariableStart, _), ..] => 1,
        _ => return None,
    };
    let (mut depth, mut has_comma, mut end) = (0, false, start);
    for (token, _) in tokens.iter().skip(start) {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            Token::Comma if depth == 0 => has_comma = true,
            Token::Colon if depth == 0 => break,
            Token::Ident("if" | "recursive") if depth == 0 && is_loop && has_comma => break,
            _ => {}
        }
        end += 1;
    }
    has_comma.then_some(start..end)
}

fn ending(keyword: &str) -> String {
    format!("end{}", keyword.split('_').next().unwrap_or_default())
}

fn is_closing(keyword: &str) -> bool {
    matches!(keyword, "else" | "elif") || BLOCKS.iter().any(|block| ending(block) == keyword)
}

fn respelled(keyword: &str) -> &str {
    match keyword {
        "do" => "set __ =",
        "import_yaml" | "import_json" | "import_text" => "import",
        "load_yaml" | "load_json" | "load_text" => "set",
        "endload" => "endset",
        "profile" => "if",
        "endprofile" => "endif",
        other => other,
    }
}

/// A quoted string, with the escapes that minijinja reads otherwise than Python spelled out.
fn python_escapes(written: &str) -> String {
    let (mut characters, mut result) = (written.chars(), String::new());
    let quote = written.chars().next().unwrap_or('"');
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => result.push(character),
            Some('/') => result.push_str("\\\\/"),
            Some('a') => result.push_str("\\x07"),
            Some('v') => result.push_str("\\x0b"),
            Some('\n') => result.extend([quote, '\n', quote]),
            Some(other) => result.extend(['\\', other]),
        }
    }
    result
}

/// Bounds the depth of the tree that one tag's tokens can make.
fn check_chains(tokens: &[(Token, Span)]) -> Result<(), Diagnostic> {
    // For each open bracket: the depth at which its items start, and that of its deepest.
    let (mut depth, mut brackets) = (0, vec![(0, 0)]);
    for (token, _) in tokens {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                depth += 1;
                brackets.push((depth, depth));
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                depth = brackets.pop().map_or(depth, |(_, deepest)| depth.max(deepest));
            }
            Token::Comma => {
                if let Some((start, deepest)) = brackets.last_mut() {
                    (*deepest, depth) = (depth.max(*deepest), *start);
                }
            }
            Token::Ident("not" | "and" | "or" | "if" | "is" | "in") => depth += 1,
            Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) => {}
            _ => depth += 1,
        }
        check_chain(depth)?;
    }
    Ok(())
}

fn check_chain(length: usize) -> Result<(), Diagnostic> {
    if length > MAX_CHAIN {
        let message = format!("over {MAX_CHAIN} operators or branches follow one another");
        return Err(Diagnostic::error(Code::TemplateLimit, message).hint("use a list or a map"));
    }
    Ok(())
}
