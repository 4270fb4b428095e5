//! One line of a hosts file. An edit keeps every byte that it is not about.

use super::address::Address;

const BLANK: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Debug)]
pub struct Line {
    /// The address and the names, each with the blanks before it.
    words: Vec<String>,
    /// Blanks and any comment.
    tail: String,
    /// Empty on a last line that has none.
    pub ending: String,
    /// Comments, blank lines and nonsense have none.
    pub address: Option<Address>,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        let (body, ending) = split_end(text, &['\r', '\n']);
        let data = body.split('#').next().unwrap_or_default().trim_end_matches(BLANK);
        let mut words: Vec<String> = Vec::new();
        for character in data.chars() {
            match words.last_mut() {
                Some(word) if !BLANK.contains(&character) || word.ends_with(BLANK) => {
                    word.push(character);
                }
                _ => words.push(character.into()),
            }
        }
        let address = words.first().and_then(|word| Address::parse(bare(word)));
        let tail = body.strip_prefix(data).unwrap_or_default().to_owned();
        Self { words, tail, ending: ending.to_owned(), address }
    }

    /// Whole lines that no edit will look into.
    pub fn unparsed(text: &str) -> Self {
        let (tail, ending) = split_end(text, &['\r', '\n']);
        Self { words: Vec::new(), tail: tail.into(), ending: ending.into(), address: None }
    }

    pub fn is_comment(&self, start: &str) -> bool {
        self.words.iter().all(|word| word.trim().is_empty())
            && self.tail.trim_start().starts_with(start)
    }

    /// In Salt's layout.
    pub fn entry(address: &Address, names: &[String]) -> Self {
        Self::parse(&format!("{address}\t\t{}", names.join(" ")))
    }

    pub fn text(&self) -> String {
        format!("{}{}{}", self.words.concat(), self.tail, self.ending)
    }

    pub fn is_at(&self, address: &Address) -> bool {
        self.address.as_ref() == Some(address)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(|word| bare(word))
    }

    /// Case does not count, as for the resolver.
    pub fn has_name(&self, name: &str) -> bool {
        self.address.is_some() && self.names().any(|each| each.eq_ignore_ascii_case(name))
    }

    pub fn comment(&self) -> Option<&str> {
        Some(self.tail.split_once('#')?.1.trim_matches(BLANK))
    }

    pub fn add_name(&mut self, name: &str) {
        self.words.push(format!(" {name}"));
    }

    pub fn remove_name(&mut self, name: &str) {
        let kept = self.names().filter(|each| !each.eq_ignore_ascii_case(name));
        self.set_names(&kept.map(str::to_owned).collect::<Vec<_>>());
    }

    /// The gaps stay where they are, so columns keep their alignment.
    pub fn set_names(&mut self, names: &[String]) {
        let old = self.words.split_off(self.words.len().min(1));
        let mut gaps = old.iter().filter_map(|word| word.strip_suffix(bare(word)));
        self.words.extend(names.iter().map(|name| format!("{}{name}", gaps.next().unwrap_or(" "))));
    }

    pub fn set_comment(&mut self, comment: &str) {
        if self.comment() != Some(comment) {
            let gap = self.tail.split_once('#').map_or("\t\t", |(gap, _)| gap);
            self.tail = format!("{gap}# {comment}");
        }
    }
}

fn bare(word: &str) -> &str {
    word.trim_start_matches(BLANK)
}

fn split_end<'a>(text: &'a str, characters: &[char]) -> (&'a str, &'a str) {
    let body = text.trim_end_matches(characters);
    (body, text.strip_prefix(body).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_prints_as_it_was_read() {
        for text in ["", "\n", " \t\r\n", "# a # b\n", " ::1\ta  b\t#c \r\n", "é x#", "1.2.3.4 "] {
            assert_eq!(Line::parse(text).text(), text);
        }
    }

    #[test]
    fn a_name_in_a_comment_or_inside_another_name_does_not_count() {
        let line = Line::parse("192.0.2.1 api-1 API.test#api\n");
        assert!(!line.has_name("api"));
        assert!(line.has_name("api.test"));
    }

    #[test]
    fn removing_the_first_name_keeps_the_column() {
        let mut line = Line::parse("192.0.2.1\t\ta b  # why\r\n");
        line.remove_name("a");
        assert_eq!(line.text(), "192.0.2.1\t\tb  # why\r\n");
    }
}
