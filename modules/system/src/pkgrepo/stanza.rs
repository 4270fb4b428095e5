//! One paragraph of an apt `.sources` file. It stands for a source line for each of its types, URIs
//! and suites.

use std::ops::Range;

use super::source_line::SourceLine;

const PARTS: [&str; 5] = ["types", "uris", "suites", "components", "enabled"];
/// The options of a source line whose fields have other names.
const RENAMED: [(&str, &str); 3] =
    [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];
const SIGNED_BY: &str = "signed-by";

#[derive(Clone, Default)]
pub struct Stanza(pub Vec<String>);

impl Stanza {
    /// Its lines: the first, and those that continue it.
    fn place(&self, name: &str) -> Option<Range<usize>> {
        let starts = |line: &String| {
            line.split_once(':').is_some_and(|(it, _)| it.trim_end().eq_ignore_ascii_case(name))
        };
        let start = self.0.iter().position(starts)?;
        let rest = self
            .0
            .iter()
            .enumerate()
            .skip(start + 1)
            .take_while(|(_, it)| it.starts_with([' ', '\t', '#']));
        Some(
            start
                ..rest.filter(|(_, it)| !it.starts_with('#')).last().map_or(start, |(at, _)| at)
                    + 1,
        )
    }

    pub fn words(&self, name: &str) -> Vec<String> {
        let lines = self.place(name).and_then(|place| self.0.get(place)).unwrap_or_default();
        let text =
            lines.iter().filter(|it| !it.starts_with('#')).cloned().collect::<Vec<_>>().join(" ");
        text.split_once(':').map_or("", |(_, it)| it).split_whitespace().map(String::from).collect()
    }

    /// With no words, the field goes.
    pub fn with(mut self, name: &str, words: &[String]) -> Self {
        if self.words(name) != words {
            let place = self.place(name).unwrap_or(self.0.len()..self.0.len());
            self.0
                .splice(place, (!words.is_empty()).then(|| format!("{name}: {}", words.join(" "))));
        }
        self
    }

    /// Each field that is an option, as a source line would name it.
    fn options(&self) -> Vec<(String, String)> {
        let fields = self.0.iter().filter(|it| !it.starts_with([' ', '\t', '#']));
        let names = fields.filter_map(|line| Some(line.split_once(':')?.0.trim_end()));
        let is_option = |name: &&str| {
            let name = name.to_lowercase();
            !PARTS.contains(&name.as_str()) && !name.starts_with("x-") && name != "description"
        };
        names.filter(is_option).map(|name| (option_of(name), name.into())).collect()
    }

    /// The line that it stands for in the same repository as `like`.
    pub fn line(&self, like: &SourceLine) -> Option<SourceLine> {
        let has = |name, word: &str| {
            self.words(name).iter().any(|it| it.trim_end_matches('/') == word.trim_end_matches('/'))
        };
        let option =
            |(option, name): (String, String)| format!("{option}={}", self.words(&name).join(","));
        let is_off =
            |word: &String| ["no", "false", "off", "0"].contains(&word.to_lowercase().as_str());
        (has("Types", &like.kind) && has("URIs", &like.uri) && has("Suites", &like.suite)).then(
            || SourceLine {
                enabled: !self.words("Enabled").iter().any(is_off),
                options: self.options().into_iter().map(option).collect(),
                components: self.words("Components"),
                ..like.clone()
            },
        )
    }

    /// The paragraphs that stand for all of it but `line`.
    pub fn without(&self, line: &SourceLine) -> Vec<Self> {
        let (mut rest, mut narrowed) = (Vec::new(), self.clone());
        for (name, ours) in parts(line) {
            let is_ours = |word: &String| {
                ours.iter().any(|it| it.trim_end_matches('/') == word.trim_end_matches('/'))
            };
            let (own, others): (Vec<_>, Vec<_>) = self.words(name).into_iter().partition(is_ours);
            rest.extend((!others.is_empty()).then(|| narrowed.clone().with(name, &others)));
            narrowed = narrowed.with(name, &own).without_comments_if(!rest.is_empty());
        }
        rest
    }

    pub fn without_comments_if(mut self, is_a_copy: bool) -> Self {
        self.0.retain(|line| !is_a_copy || !line.starts_with('#'));
        self
    }

    /// Itself, changed to stand for just `line`. A key that the line does not name stays.
    pub fn rewritten(mut self, line: &SourceLine) -> Self {
        for (name, words) in parts(line) {
            self = self.with(name, &words);
        }
        for (option, name) in self.options() {
            if line.option(&option).is_none() && option != SIGNED_BY {
                self = self.with(&name, &[]);
            }
        }
        for (option, value) in line.options.iter().filter_map(|it| it.split_once('=')) {
            self = self
                .with(&field_of(option), &value.split(',').map(String::from).collect::<Vec<_>>());
        }
        self.with("Enabled", &Vec::from_iter((!line.enabled).then(|| "no".into())))
    }
}

fn parts(line: &SourceLine) -> [(&'static str, Vec<String>); 4] {
    let one = |word: &String| vec![word.clone()];
    [
        ("Types", one(&line.kind)),
        ("URIs", one(&line.uri)),
        ("Suites", one(&line.suite)),
        ("Components", line.components.clone()),
    ]
}

/// `arch+` for `Architectures-Add`.
fn option_of(field: &str) -> String {
    let option = field.to_lowercase().replace("-add", "+").replace("-remove", "-");
    RENAMED.iter().fold(option, |it, (option, field)| it.replace(&field.to_lowercase(), option))
}

fn field_of(option: &str) -> String {
    let base = option.trim_end_matches(['+', '-']);
    let ending = match option.get(base.len()..) {
        Some("+") => "-Add",
        Some("-") => "-Remove",
        _ => "",
    };
    let capital = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    };
    let renamed = RENAMED.iter().find(|(it, _)| *it == base).map(|(_, field)| field.to_string());
    renamed.unwrap_or_else(|| base.split('-').map(capital).collect::<Vec<_>>().join("-")) + ending
}
