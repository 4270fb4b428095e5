//! Regular expressions as Python's `re` reads them, which is how Salt's users write them.

mod replacement;
mod syntax;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use fancy_regex::{Captures, Error, Regex, RegexBuilder};

use crate::Memo;
pub use replacement::Replacement;

/// The steps back that one search may take, beside those that the text's length earns it.
const BACKTRACKS: usize = 1_000_000;
const BACKTRACKS_A_BYTE: usize = 4;
/// How many starting places one search tries in a large text.
const WINDOW: usize = 256;

/// Python's `re.I`, `re.M`, `re.S` and `re.X`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PatternFlags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
}

/// Every error is a sentence for the author. Matching fails only by backtracking too much.
#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    regex: Arc<Regex>,
}

impl Pattern {
    pub fn new(written: &str, flags: PatternFlags) -> Result<Self, String> {
        // Compiling one costs more than all else of a state, and every host brings the same.
        static COMPILED: LazyLock<Memo<Regex>> = LazyLock::new(Memo::default);
        let translated = syntax::translate(written, flags);
        let regex = COMPILED
            .get(&translated, || Regex::new(&translated))
            .map_err(|error| format!("`{written}` is not a regular expression: {error}"))?;
        Ok(Self { written: written.into(), regex })
    }

    /// A pattern that matches exactly `text`.
    pub fn escape(text: &str) -> String {
        text.chars().map(syntax::literal).collect()
    }

    /// Splits leading flags such as `(?i)` from the rest of a pattern.
    pub fn split_flags(written: &str) -> (&str, &str) {
        let letters = written.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
        let letters = letters.filter(|(letters, _)| letters.chars().all(|c| "aiLmsux".contains(c)));
        written.split_at(letters.map_or(0, |(letters, _)| letters.len() + "(?)".len()))
    }

    /// Where it first matches, as `re.search`.
    pub fn find(&self, text: &str) -> Result<Option<Range<usize>>, String> {
        Ok(self
            .captures(text, 0, &mut None)?
            .and_then(|groups| groups.get(0))
            .map(|whole| whole.range()))
    }

    /// The whole of the first match, then each of its groups. Empty if nothing matches.
    pub fn groups<'t>(&self, text: &'t str) -> Result<Vec<Option<&'t str>>, String> {
        let Some(groups) = self.captures(text, 0, &mut None)? else { return Ok(Vec::new()) };
        Ok((0..groups.len()).map(|index| groups.get(index).map(|group| group.as_str())).collect())
    }

    pub fn is_in(&self, text: &str) -> Result<bool, String> {
        Ok(self.find(text)?.is_some())
    }

    /// As `re.match`.
    pub fn starts(&self, text: &str) -> Result<bool, String> {
        Ok(self.find(text)?.is_some_and(|found| found.start == 0))
    }

    /// As `re.subn`: the new text and the number of matches. A `most` of 0 means all.
    pub fn replace(
        &self,
        text: &str,
        with: &Replacement,
        most: usize,
    ) -> Result<(String, usize), String> {
        let (mut result, mut count, mut copied, mut from) = (String::new(), 0, 0, 0);
        let mut windowed = None;
        while from <= text.len() && (most == 0 || count < most) {
            let Some(groups) = self.captures(text, from, &mut windowed)? else { break };
            let Some(whole) = groups.get(0).map(|whole| whole.range()) else { break };
            result += text.get(copied..whole.start).unwrap_or_default();
            with.expand(&groups, &mut result, text.len())?;
            (count, copied, from) = (count + 1, whole.end, whole.end);
            if whole.is_empty() {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
            }
        }
        Ok((result + &text[copied..], count))
    }

    /// Each place that is tried in vain counts as backtracking, so a search that has given up is
    /// made again a few places at a time. `windowed` keeps the pattern for that.
    fn captures<'t>(
        &self,
        text: &'t str,
        mut from: usize,
        windowed: &mut Option<Regex>,
    ) -> Result<Option<Captures<'t, str>>, String> {
        let gave_up = |error: Error| {
            format!("gave up on matching `{}` ({error}); make it simpler", self.written)
        };
        let regex = match windowed {
            Some(regex) => regex,
            None => match self.regex.captures_from_pos(text, from) {
                Err(_) if text.len() > WINDOW => {
                    windowed.insert(self.windowed(text).map_err(gave_up)?)
                }
                found => return found.map_err(gave_up),
            },
        };
        loop {
            let input = fancy_regex::RegexInput::new(text).from_pos(from).anchored(true);
            let found = regex.captures_input(input).map_err(gave_up)?;
            if found.is_some() || from >= text.len() {
                return Ok(found);
            }
            let next = text.get(from..).and_then(|rest| rest.char_indices().nth(WINDOW));
            from = next.map_or(text.len(), |(length, _)| from + length);
        }
    }

    fn windowed(&self, text: &str) -> Result<Regex, Error> {
        RegexBuilder::new(&format!(r"(?s:.{{0,{WINDOW}}}?)\K(?:{})", self.regex.as_str()))
            .backtrack_limit(
                text.len().saturating_mul(BACKTRACKS_A_BYTE).saturating_add(BACKTRACKS),
            )
            .build()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn substitute(pattern: &str, with: &str, text: &str) -> Result<String, String> {
        let pattern = Pattern::new(pattern, PatternFlags::default())?;
        Ok(pattern.replace(text, &Replacement::new(with, &pattern)?, 0)?.0)
    }

    #[test]
    fn substitutions_are_those_of_python() {
        for (pattern, with, text, result) in [
            (r"(?P<k>\w+)=(\d)", r"\2\t\g<k>\g<0>$1", "a=1", "1\taa=1$1"),
            (r".*", "X", "ab", "XX"),
            (r"b$", "X", "b\nb\n", "b\nX\n"),
            (r"(?m)b$", "X", "b\nb\n", "X\nX\n"),
            (r"b\Z", "X", "b\n", "b\n"),
            (r"\<a\ \#{x}{", "X", "<a #{x}{", "X"),
            (r"[[&&]]a{,2}", "X", "&]aaa", "Xa"),
            (r"[]\-]", r"\.\\", "]-", r"\.\\.\"),
            (r"(a)|(?<=a)(b)", r"[\2]", "ab", "[][b]"),
            (r"(?x) a [ ] b # it's [", "X", "a b", "X"),
        ] {
            assert_eq!(substitute(pattern, with, text).unwrap(), result, "{pattern}");
        }
    }

    #[test]
    fn the_size_of_a_text_does_not_end_a_search_but_a_hopeless_pattern_does() {
        let filler = "some entry é\n".repeat(100_000);
        let text = format!("#old\n{filler}old=1\n{filler}old=2\n");
        let new = substitute(r"(?<!#)\b(?=\w+=)old(.)", r"new\1", &text).unwrap();
        assert!(new == text.replace("old=", "new="));
        assert!(
            substitute(r"(a|aa)+\1(?=b)", "", &"a".repeat(999)).unwrap_err().contains("gave up")
        );
    }

    #[test]
    fn mistakes_are_named() {
        assert!(substitute("(", "", "").unwrap_err().contains("not a regular expression"));
        assert!(substitute("a", r"\1", "").unwrap_err().contains("no group `1`"));
        assert!(substitute("a", r"\d", "").unwrap_err().contains(r"`\d`"));
    }
}
