//! Rewrites what PyYAML accepts and YAML 1.2 refuses, keeping the meaning and the lines.
//!
//! PyYAML lets the later lines of a `[...]`, a `{...}` or a quoted text start in any column, takes
//! a tab after a colon and a lone `-` in brackets, and needs no space between a mark and a comment.

/// Keeps the rewritten text within a fixed multiple of the original's size.
const MAX_PADDING: usize = 64;

pub(super) fn conform(text: &str) -> String {
    let out = String::with_capacity(text.len());
    let mut rewriter = Rewriter { rest: text, out, column: 0, parent: 0 };
    while !rewriter.rest.is_empty() {
        rewriter.line();
    }
    rewriter.out
}

struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    column: usize,
    /// The column of the key or dash that owns the value in hand.
    parent: usize,
}

impl Rewriter<'_> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn take(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.rest = &self.rest[next.len_utf8()..];
        self.out.push(next);
        self.column = if next == '\n' { 0 } else { self.column + 1 };
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) {
        while self.peek().is_some_and(&wanted) {
            self.take();
        }
    }

    fn finish_line(&mut self) {
        self.take_while(|next| next != '\n');
        self.take();
    }

    /// Whether `mark` comes next, with white space after it.
    fn at_indicator(&self, mark: char) -> bool {
        let after = self.rest.strip_prefix(mark);
        after.is_some_and(|after| after.is_empty() || after.starts_with([' ', '\t', '\r', '\n']))
    }

    fn take_colon(&mut self) {
        self.take();
        if let Some(rest) = self.rest.strip_prefix('\t') {
            self.rest = rest;
            self.out.push(' ');
        }
    }

    fn line(&mut self) {
        let mut node_start = None;
        loop {
            self.take_while(|next| matches!(next, ' ' | '\t' | '\r'));
            let start = *node_start.get_or_insert(self.column);
            match self.peek() {
                None | Some('\n' | '#') => return self.finish_line(),
                Some(':') if self.at_indicator(':') => {
                    (self.parent, node_start) = (start, None);
                    self.take_colon();
                }
                Some(mark @ ('-' | '?')) if self.at_indicator(mark) => {
                    (self.parent, node_start) = (self.column, None);
                    self.take();
                }
                Some('&' | '!' | '*') => self.take_while(|next| !next.is_ascii_whitespace()),
                Some('"' | '\'') => self.quoted(),
                Some('[' | '{') => self.flow(),
                Some('|' | '>') => {
                    self.take_while(|next| matches!(next, '|' | '>' | '+' | '-' | '1'..='9'));
                    self.part_from_comment();
                    return self.scalar_body();
                }
                Some(_) => {
                    self.plain("");
                    if !self.at_indicator(':') {
                        return self.scalar_body();
                    }
                }
            }
        }
    }

    /// Unquoted text, up to the end of the line at most.
    fn plain(&mut self, ends: &str) {
        while let Some(taken) = self.take() {
            let comment = matches!(taken, ' ' | '\t') && self.peek() == Some('#');
            let ended = self.peek().is_none_or(|next| next == '\n' || ends.contains(next));
            if comment || ended || self.at_indicator(':') {
                return;
            }
        }
    }

    /// The lines of a block or of unquoted text, where quotes and brackets mean nothing.
    fn scalar_body(&mut self) {
        loop {
            self.finish_line();
            let content = self.rest.trim_start_matches(' ');
            let deeper = self.rest.len() - content.len() > self.parent;
            if !deeper && !content.starts_with(['\r', '\n']) {
                return;
            }
        }
    }

    /// Indents a line that has just begun. Inside quotes and brackets, that changes no value.
    fn indent(&mut self) {
        self.out.extend(std::iter::repeat_n(' ', self.parent.min(MAX_PADDING) + 2));
    }

    fn part_from_comment(&mut self) {
        if self.peek() == Some('#') {
            self.out.push(' ');
        }
    }

    fn quoted(&mut self) {
        let quote = self.take();
        let mut escaped = false;
        while let Some(next) = self.take() {
            if next == '\n' {
                self.indent();
            } else if Some(next) == quote && !escaped {
                return self.part_from_comment();
            }
            escaped = !escaped && next == '\\' && quote == Some('"');
        }
    }

    fn flow(&mut self) {
        let mut open = 0_usize;
        while let Some(next) = self.peek() {
            match next {
                '"' | '\'' => self.quoted(),
                '#' => {
                    self.part_from_comment();
                    self.take_while(|next| next != '\n');
                }
                '-' if self.rest[1..].starts_with([',', ']', '}']) => {
                    self.rest = &self.rest[1..];
                    self.out.push_str("'-'");
                }
                ':' => self.take_colon(),
                '[' | '{' | ']' | '}' | ',' | ' ' | '\t' | '\r' | '\n' => {
                    self.take();
                    match next {
                        '[' | '{' => open += 1,
                        ']' | '}' if open <= 1 => return self.part_from_comment(),
                        ']' | '}' => open -= 1,
                        '\n' => self.indent(),
                        _ => {}
                    }
                }
                _ => self.plain(",[]{}"),
            }
        }
    }
}
