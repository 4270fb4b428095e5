//! The compound language: `G@os:Debian and not ( db* or N@canaries )`.

use std::iter::Peekable;
use std::vec::IntoIter;

use saltern_model::{Value, did_you_mean};

use super::{Fault, TargetKind, Test};

const MAX_DEPTH: usize = 50;
/// After nodegroups are expanded.
const MAX_WORDS: usize = 20_000;
const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

pub(super) fn parse(text: &str, nodegroups: &Value) -> Result<Test, Fault> {
    let mut expansion = Expansion { nodegroups, open: Vec::new(), words: Vec::new() };
    text.split_whitespace().try_for_each(|word| expansion.add(word))?;
    let mut parser = Parser(expansion.words.into_iter().peekable());
    let test = parser.any(0)?;
    match parser.0.next() {
        Some(word) => Err(unexpected(&word)),
        None => Ok(test),
    }
}

fn unexpected(word: &str) -> Fault {
    let hint = "join two matchers with `and` or `or`; for several names, write `L@a,b`";
    Fault::new(format!("`{word}` is out of place"), hint)
}

fn too_large() -> Fault {
    Fault::new("the expression is too long or too deep", "simplify it, or the nodegroups in it")
}

/// The words of an expression, with each nodegroup replaced by its own.
struct Expansion<'a> {
    nodegroups: &'a Value,
    open: Vec<String>,
    words: Vec<String>,
}

impl Expansion<'_> {
    fn add(&mut self, word: &str) -> Result<(), Fault> {
        if self.words.len() > MAX_WORDS || self.open.len() > MAX_DEPTH {
            return Err(too_large());
        }
        let Some(name) = word.strip_prefix("N@") else {
            self.words.push(word.into());
            return Ok(());
        };
        if self.open.iter().any(|open| open == name) {
            let problem = format!("the nodegroup `{name}` contains itself");
            return Err(Fault::new(problem, format!("break the cycle {}", self.open.join(" -> "))));
        }
        self.open.push(name.into());
        self.words.push("(".into());
        self.definition(name)?.iter().try_for_each(|word| self.add(word))?;
        self.words.push(")".into());
        self.open.pop();
        Ok(())
    }

    fn definition(&self, name: &str) -> Result<Vec<String>, Fault> {
        let Some(definition) = self.nodegroups.get(name) else {
            let known = self.nodegroups.as_map().into_iter().flat_map(|groups| groups.keys());
            let hint = did_you_mean(name, known.filter_map(Value::as_str))
                .unwrap_or_else(|| "define it under `nodegroups` in saltern.yaml".into());
            return Err(Fault::new(format!("no nodegroup is named `{name}`"), hint));
        };
        let words: Vec<String> = match definition {
            Value::Text(text) => text.split_whitespace().map(String::from).collect(),
            list => list.items().iter().map(Value::to_string).collect(),
        };
        if words.iter().any(|word| OPERATORS.contains(&word.as_str()) || word.contains(['*', '@']))
        {
            return Ok(words);
        }
        // Salt reads bare words as a list of names, or as a regular expression if they look so.
        let engine = if words.concat().contains(['(', '[', '{', '\\', '?']) { 'E' } else { 'L' };
        Ok(vec![format!("{engine}@{}", words.join(if engine == 'E' { "|" } else { "," }))])
    }
}

struct Parser(Peekable<IntoIter<String>>);

impl Parser {
    fn eat(&mut self, wanted: &str) -> bool {
        self.0.next_if(|word| word == wanted).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Test, Fault> {
        let mut tests = vec![self.all(depth)?];
        while self.eat("or") {
            tests.push(self.all(depth)?);
        }
        Ok(Test::Any(tests))
    }

    fn all(&mut self, depth: usize) -> Result<Test, Fault> {
        let mut tests = vec![self.operand(depth)?];
        // `a not b` means `a and not b`.
        while self.eat("and") || self.0.peek().is_some_and(|word| word == "not") {
            tests.push(self.operand(depth)?);
        }
        Ok(Test::All(tests))
    }

    fn operand(&mut self, depth: usize) -> Result<Test, Fault> {
        if depth > MAX_DEPTH {
            return Err(too_large());
        }
        match self.0.next().as_deref() {
            None => Err(Fault::new("a matcher is missing at the end", "`*` matches every host")),
            Some("not") => Ok(Test::Not(Box::new(self.operand(depth + 1)?))),
            Some("(") => {
                let inner = self.any(depth + 1)?;
                match self.0.next().as_deref() {
                    Some(")") => Ok(inner),
                    Some(word) => Err(unexpected(word)),
                    None => Err(Fault::new("a `(` is never closed", "add ` )`, with the space")),
                }
            }
            Some(word) if OPERATORS.contains(&word) => Err(unexpected(word)),
            Some(word) => matcher(word),
        }
    }
}

fn matcher(word: &str) -> Result<Test, Fault> {
    let (engine, delimiter, pattern) = match word.chars().take(3).collect::<Vec<_>>()[..] {
        [engine @ 'A'..='Z', '@', ..] => (Some(engine), ':', &word[2..]),
        [engine @ ('G' | 'P' | 'I' | 'J'), delimiter, '@'] => {
            (Some(engine), delimiter, &word[2 + delimiter.len_utf8()..])
        }
        _ => (None, ':', word),
    };
    let kind = match engine {
        None => TargetKind::Glob,
        Some('E') => TargetKind::Pcre,
        Some('L') => TargetKind::List,
        Some('G') => TargetKind::Grain,
        Some('P') => TargetKind::GrainPcre,
        Some('I') => TargetKind::Pillar,
        Some('J') => TargetKind::PillarPcre,
        Some('S') => TargetKind::Ipcidr,
        Some(other) => {
            let hint = "use one of G@, P@, I@, J@, L@, E@, S@ and N@";
            return Err(Fault::new(format!("`{other}@` is not a matcher"), hint));
        }
    };
    let is_regex = matches!(engine, Some('E' | 'P' | 'J'));
    let unpaired = word.matches('(').count() != word.matches(')').count();
    if word.starts_with('(') || (unpaired && !is_regex) {
        let problem = format!("`{word}` touches a parenthesis");
        return Err(Fault::new(problem, "put spaces around `(` and `)`"));
    }
    Test::simple(pattern, kind, delimiter)
}
