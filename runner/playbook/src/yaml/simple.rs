//! A quick reader for the YAML that most SLS files come to: indented maps and lists, with values on
//! one line or in a `|` block. It gives up on all else, every mistake too, and the general parser
//! then reads the text. A property test holds the two to the same trees.

use memchr::{memchr, memchr2};
use saltern_model::memory;

use super::build::MAX_DEPTH;
use super::node::NewMap;
use super::{Data, Node, Scalar, Typing};

/// The most that a tree takes for each byte of its text.
const TREE_PER_BYTE: usize = 64;
/// YAML's own limit is 1,024 characters.
const LONGEST_KEY: usize = 1000;

pub(super) fn parse(text: &str, plain: Typing) -> Option<Node> {
    let is_odd = |byte: u8| byte < b' ' && byte != b'\n';
    // Without an early end, many bytes are tested at once.
    if text.bytes().fold(false, |found, byte| found | is_odd(byte)) || text.contains('\u{feff}') {
        return None;
    }
    memory::reserve(text.len().saturating_mul(TREE_PER_BYTE)).ok()?;
    let mut reader = Reader { text, plain, line: "", line_start: 0, next_line: 0, at: 0 };
    reader.advance();
    let root = reader.block(0)?;
    (reader.column().is_none() && matches!(root.data, Data::Map(_))).then_some(root)
}

struct Reader<'a> {
    text: &'a str,
    plain: Typing,
    /// What is left of the current line. It starts with no space.
    line: &'a str,
    /// Offsets: of the current line, of the one after it, and of what is left.
    line_start: usize,
    next_line: usize,
    at: usize,
}

fn indentation(line: &str) -> usize {
    line.bytes().take_while(|byte| *byte == b' ').count()
}

impl<'a> Reader<'a> {
    fn peek_line(&self) -> Option<&'a str> {
        let rest = self.text.get(self.next_line..).filter(|rest| !rest.is_empty())?;
        rest.get(..memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len()))
    }

    /// To the next line that has more than a comment.
    fn advance(&mut self) {
        self.line = "";
        while self.line.is_empty()
            && let Some(line) = self.peek_line()
        {
            (self.line, self.line_start, self.at) = (line, self.next_line, self.next_line);
            self.next_line += line.len() + 1;
            self.skip(0);
        }
    }

    /// That many bytes, then spaces, then a comment if one may start there.
    fn skip(&mut self, bytes: usize) {
        let rest = self.line.get(bytes..).unwrap_or_default();
        let spaces = indentation(rest);
        self.at += bytes + spaces;
        self.line = rest.get(spaces..).unwrap_or_default();
        if self.line.starts_with('#') && (spaces > 0 || self.at == self.line_start) {
            self.line = "";
        }
    }

    /// Of a key or a dash. None after the last line.
    fn column(&self) -> Option<usize> {
        (!self.line.is_empty()).then(|| self.at - self.line_start)
    }

    fn is_at(&self, mark: u8) -> bool {
        matches!(self.line.as_bytes(), [first] | [first, b' ', ..] if *first == mark)
    }

    /// What starts a line, or follows a dash.
    fn block(&mut self, depth: usize) -> Option<Node> {
        let (offset, column) = (self.at, self.column().filter(|_| depth < MAX_DEPTH)?);
        let data = if self.is_at(b'-') {
            self.list(column, depth)?
        } else {
            match self.inline()? {
                Data::Scalar(key) if self.is_at(b':') => self.map(key, offset, column, depth)?,
                value => self.ending_line(value)?,
            }
        };
        Some(Node { offset, data })
    }

    fn ending_line(&mut self, value: Data) -> Option<Data> {
        self.line.is_empty().then(|| self.advance()).and(Some(value))
    }

    fn list(&mut self, column: usize, depth: usize) -> Option<Data> {
        let mut items = Vec::with_capacity(4);
        while self.column() == Some(column) && self.is_at(b'-') {
            self.skip(1);
            if self.is_at(b'-') {
                return None;
            }
            items.push(self.block(depth + 1)?);
        }
        (self.column() <= Some(column)).then_some(Data::List(items))
    }

    fn map(
        &mut self,
        mut key: Scalar,
        mut offset: usize,
        column: usize,
        depth: usize,
    ) -> Option<Data> {
        let mut map = NewMap::default();
        loop {
            if !self.is_at(b':') || self.at - offset > LONGEST_KEY || key.as_str() == Some("<<") {
                return None;
            }
            self.skip(1);
            let data = self.value(column, depth + 1)?;
            if map.add(key, Node { offset, data }).is_some() || self.column() > Some(column) {
                return None;
            }
            if self.column() < Some(column) {
                return Some(Data::Map(map.entries));
            }
            offset = self.at;
            let Data::Scalar(next) = self.inline()? else { return None };
            key = next;
        }
    }

    /// What follows the colon of a key in this column.
    fn value(&mut self, column: usize, depth: usize) -> Option<Data> {
        match self.line {
            "|" => self.literal(column, "\n"),
            "|-" => self.literal(column, ""),
            "" => {
                self.advance();
                if self.column() > Some(column) || self.column() == Some(column) && self.is_at(b'-')
                {
                    return Some(self.block(depth)?.data);
                }
                Some(Data::Scalar((self.plain)("").into()))
            }
            _ => self.inline().and_then(|value| self.ending_line(value)),
        }
    }

    fn literal(&mut self, column: usize, ending: &str) -> Option<Data> {
        let first = self.peek_line()?;
        let indent = Some(indentation(first)).filter(|it| *it > column && *it < first.len())?;
        let mut text = String::new();
        while let Some(line) = self.peek_line()
            && indentation(line) >= indent.min(line.len())
        {
            text.extend([line.get(indent..).unwrap_or_default(), "\n"]);
            self.next_line += line.len() + 1;
        }
        // Parsers differ on a block whose last line has no end.
        if self.next_line > self.text.len() {
            return None;
        }
        self.advance();
        text.truncate(text.trim_end_matches('\n').len());
        Some(Data::Scalar(Scalar::Text(text + ending)))
    }

    fn inline(&mut self) -> Option<Data> {
        if self.line.starts_with("{}") {
            self.skip(2);
            return Some(Data::Map(Vec::new()));
        }
        if !self.line.starts_with('[') {
            return self.scalar(self.unquoted_length()).map(Data::Scalar);
        }
        let mut items = Vec::new();
        self.skip(1);
        while !self.line.starts_with(']') {
            let length = self.line.find([',', '[', ']', '{', '}', ':', '#', '?'])?;
            items.push(Node { offset: self.at, data: Data::Scalar(self.scalar(length)?) });
            match self.line.bytes().next()? {
                b',' => self.skip(1),
                b']' => {}
                _ => return None,
            }
        }
        self.skip(1);
        Some(Data::List(items))
    }

    /// Up to a key's colon, a comment or the end of the line.
    fn unquoted_length(&self) -> usize {
        let (bytes, mut from) = (self.line.as_bytes(), 0);
        while let Some(next) = bytes.get(from..).and_then(|rest| memchr2(b':', b'#', rest)) {
            let at = from + next;
            match bytes.get(at.saturating_sub(1)..) {
                Some([b' ', b'#', ..]) => return at - 1,
                Some([_, b':'] | [_, b':', b' ', ..]) if at > 0 => return at,
                _ => from = at + 1,
            }
        }
        bytes.len()
    }

    /// With no quotes, it is `length` bytes long.
    fn scalar(&mut self, length: usize) -> Option<Scalar> {
        let (line, starts_line) = (self.line, self.at == self.line_start);
        let text = line.get(..length)?.trim_end_matches(' ');
        match (line.as_bytes().first()?, text.as_bytes()) {
            (quote @ (b'\'' | b'"'), _) => {
                let inside = line.get(1..=memchr(*quote, line.as_bytes().get(1..)?)?)?;
                self.skip(inside.len() + 2);
                return (*quote == b'\'' || !inside.contains('\\'))
                    .then(|| Scalar::Text(inside.into()));
            }
            (b'-' | b'.', _) if starts_line => return None,
            (_, [] | [b'-'] | [b'-', b' ', ..] | [.., b' ', b'-']) => return None,
            (b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#', _) => return None,
            (b'&' | b'*' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`', _) => return None,
            _ => {}
        }
        self.skip(text.len());
        Some((self.plain)(text).into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::super::{parse_any, scalar};
    use super::*;

    const STARTS: [&str; 12] =
        ["", "", "", "  ", "  ", "  ", "    ", "    ", " ", "  - ", "- ", "    - "];
    const WORDS: &str =
        "a~b~c~d~e f~0644~1.30~no~'x y'~\"q\"~''~-1~--flag~/a:b~a#b~[]~{}~[a, 'b c']~[1,]~|~|-";
    const MARKS: &str = ":~: ~ :~ ~#~ #~'~\"~\\~-~- ~,~[~]~{~}~?~&x ~*x~!~>~|+~<<~---~...~%~\n~\n\n~\n     \n~\x7f~é~\u{a0}~\u{85}~\u{2028}";

    fn line() -> impl Strategy<Value = String> {
        let one_of = |all: &'static str| select(all.split('~').collect::<Vec<_>>());
        let word = || prop_oneof![9 => one_of(WORDS), 1 => one_of(MARKS)];
        let colon = prop_oneof![6 => Just(": "), 1 => Just(""), 1 => one_of(MARKS)];
        let words = |most| prop::collection::vec(word(), 0..=most).prop_map(|it| it.concat());
        let value = prop_oneof![3 => Just(String::new()), 3 => words(1), 1 => words(4)];
        let key = prop_oneof![6 => "[a-h]", 1 => words(2)];
        (select(&STARTS[..]), key, colon, value)
            .prop_map(|(start, key, colon, value)| format!("{start}{key}{colon}{value}"))
    }

    /// After other letters than ASCII's, the general parser's offsets fall short within the line.
    fn shown(node: &Node, text: &str) -> String {
        let place =
            if text.is_ascii() { node.offset } else { text[..node.offset].matches('\n').count() };
        let data: Vec<_> = match &node.data {
            Data::Scalar(value) => return format!("{place}:{value:?}"),
            Data::List(items) => items.iter().map(|it| shown(it, text)).collect(),
            Data::Map(map) => {
                map.iter().map(|(key, it)| format!("{key:?}={}", shown(it, text))).collect()
            }
        };
        format!("{place}:{} {data:?}", node.kind())
    }

    fn is_read_alike(text: &str) -> bool {
        let Some(quick) = parse(text, scalar::plain) else { return false };
        let general =
            parse_any(text, scalar::plain).map(|it| (shown(&it.root, text), it.repeats.len()));
        assert_eq!(Some((shown(&quick, text), 0)), general.ok(), "{text:?}");
        true
    }

    #[test]
    fn what_it_reads_the_general_parser_reads_the_same() {
        let usual = "# note\ninclude:\n- a\n\n/etc/a b:  # why\n  file.managed:\n    - mode: '0644'\n    \
                     - contents: |\n        one\n\n          # two\n\n    - names: [a, \"b\"]\n    \
                     - require:\n      - pkg: c\n        more:\nlast:\n  test.nop";
        assert!(is_read_alike(usual));
        let defaults = ProptestConfig::default();
        let cases = defaults.cases * 40;
        let config = ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..defaults
        };
        let (lines, read) = (prop::collection::vec(line(), 1..5), std::cell::Cell::new(0));
        let outcome = TestRunner::new(config).run(
            &(select(&["", "z:\n"][..]), lines, select(&["", "\n"][..])),
            |(start, lines, end)| {
                read.set(
                    read.get()
                        + u32::from(is_read_alike(&format!("{start}{}{end}", lines.join("\n")))),
                );
                Ok(())
            },
        );
        outcome.unwrap();
        assert!(read.get() > cases / 10, "only {} were read", read.get());
    }
}
