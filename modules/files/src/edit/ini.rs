//! `ini.*`: options and sections of an INI file.

use std::collections::{BTreeMap, HashMap, HashSet};

use saltern_contract::{Args, Context, Kind, Module, Prepared, Signature, StateSpec};
use saltern_model::Value;

use super::lines::{Lines, split};
use super::{IfMissing, TextEdit};
use crate::arguments;

pub fn module() -> Module {
    let declare = |about, kind, sections| {
        arguments::on_path(about)
            .required("sections", kind, sections)
            .default("separator", Kind::Text, "=", "The separator between a key and its value.")
            .unsupported(&["encoding"])
    };
    let of_sections =
        |about| declare(about, Kind::list_of(Kind::Text), "The names of the sections.");
    let present = declare(
        "Sets options, and makes the file and its sections as needed.",
        Kind::Map,
        "A map of sections, each a map of options to values. A plain value is an option before the first section.",
    )
    .flag("strict", false, "Remove all other options and sections.")
    .flag("no_spaces", false, "Write no blanks around the separator.");
    let absent = declare(
        "Removes options.",
        Kind::Map,
        "A map of sections, each a list of options. A key with no list is an option before the first section.",
    );
    Module::built_in("ini", "Options and sections of INI files.")
        .state("options_present", state(present, IfMissing::Create, set_options))
        .state("options_absent", state(absent, IfMissing::Ignore, remove_options))
        .state(
            "sections_present",
            state(of_sections("Adds sections."), IfMissing::Create, |ini, args| {
                ini.add_sections(&args.texts("sections"));
            }),
        )
        .state(
            "sections_absent",
            state(of_sections("Removes sections."), IfMissing::Ignore, |ini, args| {
                let names: HashSet<_> = args.texts("sections").into_iter().collect();
                ini.remove(|role| role.section.as_ref().is_some_and(|it| names.contains(it)));
            }),
        )
}

fn state(signature: Signature, if_missing: IfMissing, change: fn(&mut Ini, &Args)) -> StateSpec {
    StateSpec::new(signature, move |args: &Args, _: &Context| -> Prepared {
        let wanted = args.clone();
        let edit = TextEdit::new(args, move |old| {
            let given = wanted.required_text("separator").trim();
            let separator = if given.is_empty() { " " } else { given };
            let mut ini = Ini { lines: Lines::parse(old), separator };
            change(&mut ini, &wanted);
            let new = ini.lines.to_string();
            // A key with the separator in it, or a value whose later line reads as an option,
            // would be added again by every run.
            change(&mut ini, &wanted);
            match ini.lines.to_string() == new {
                true => Ok(new),
                false => Err("`sections` has text that would not be read back as written".into()),
            }
        })?;
        Ok(Box::new(TextEdit { if_missing, ..edit }.setting(parts(args))))
    })
}

/// Each option that the state names, with its value or none.
fn parts(args: &Args) -> Vec<(String, Value)> {
    let sections = args.get("sections").and_then(Value::as_map).into_iter().flatten();
    let options = |(name, body): (&Value, &Value)| {
        let inside = |key: &Value| format!("the option `{key}` of [{name}]");
        match body {
            Value::Map(body) => {
                body.iter().map(|(key, it)| (inside(key), it.to_string().into())).collect()
            }
            Value::List(keys) => keys.iter().map(|key| (inside(key), Value::Null)).collect(),
            value => vec![(format!("the option `{name}`"), value.scalar_text().into())],
        }
    };
    sections.flat_map(options).collect()
}

fn set_options(ini: &mut Ini, args: &Args) {
    let (mut options, mut sections) = (Vec::new(), Vec::new());
    for (name, body) in args.map("sections").into_iter().flatten() {
        let Value::Map(body) = body else {
            options.push((None, name.to_string(), body));
            continue;
        };
        sections.push(name.to_string());
        let option = |(key, value): (&Value, _)| (Some(name.to_string()), key.to_string(), value);
        options.extend(body.iter().map(option));
    }
    if args.flag("strict") {
        let wanted: HashSet<_> = options.iter().map(|(section, key, _)| (section, key)).collect();
        let sections: HashSet<_> = sections.iter().collect();
        ini.remove(|role| {
            role.section.as_ref().is_some_and(|name| !sections.contains(name))
                || role.key.as_ref().is_some_and(|key| !wanted.contains(&(&role.section, key)))
        });
    }
    ini.add_sections(&sections);
    let gap = if args.flag("no_spaces") || ini.separator == " " { "" } else { " " };
    ini.set(&options, gap);
}

fn remove_options(ini: &mut Ini, args: &Args) {
    let mut unwanted = HashSet::new();
    for (name, keys) in args.map("sections").into_iter().flatten() {
        match keys {
            Value::List(keys) => {
                unwanted
                    .extend(keys.iter().map(|key| (Some(name.to_string()), Some(key.to_string()))));
            }
            _ => unwanted.extend([(None, Some(name.to_string()))]),
        }
    }
    ini.remove(|role| unwanted.contains(&(role.section.clone(), role.key.clone())));
}

struct Ini<'a> {
    lines: Lines,
    separator: &'a str,
}

/// What a line belongs to. The deeper lines after an option continue its value.
#[derive(Clone, Default)]
struct Role {
    section: Option<String>,
    key: Option<String>,
    /// A comment that stands apart, right above a header. It is in neither section.
    is_heading: bool,
}

/// The section that a line starts. A comment may follow the bracket.
fn header(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('[')?;
    let commented =
        inside.split_once(']').filter(|(_, rest)| rest.trim_start().starts_with(['#', ';']));
    Some(commented.map(|(name, _)| name).or(inside.strip_suffix(']'))?.trim())
}

/// The lines of one section, by their indexes.
#[derive(Default)]
struct Section<'a> {
    options: HashMap<&'a str, Vec<usize>>,
    /// The first comment that shows each option.
    comments: HashMap<&'a str, usize>,
    last_option: Option<&'a str>,
    /// Of those that are not blank.
    last_line: Option<usize>,
}

impl Ini<'_> {
    fn pair<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        let (key, value) = match self.separator {
            " " => text.trim().split_once([' ', '\t'])?,
            separator => text.split_once(separator)?,
        };
        Some((key.trim(), value.trim()))
    }

    fn roles(&self) -> Vec<Role> {
        let (mut role, mut depth, mut roles) = (Role::default(), 0, Vec::<Role>::new());
        for line in self.lines.iter() {
            let text = line.text.trim_start_matches('\u{feff}').trim();
            if let Some(name) = header(text) {
                let above = self.lines.get(..roles.len()).unwrap_or_default();
                let gap =
                    above.iter().rposition(|it| !it.text.trim_start().starts_with(['#', ';']));
                let gap =
                    gap.filter(|at| above.get(*at).is_some_and(|it| it.text.trim().is_empty()));
                let heading = Role { is_heading: true, ..Role::default() };
                gap.and_then(|at| roles.get_mut(at + 1..))
                    .into_iter()
                    .for_each(|it| it.fill(heading.clone()));
                role = Role { section: Some(name.into()), ..Role::default() };
            } else if text.is_empty() || text.starts_with(['#', ';']) {
                role.key = None;
            } else if role.key.is_none() || line.indentation().len() <= depth {
                depth = line.indentation().len();
                role.key = self.pair(text).map(|(key, _)| key.into());
            }
            roles.push(role.clone());
        }
        roles
    }

    fn remove(&mut self, is_unwanted: impl Fn(&Role) -> bool) {
        let mut roles = self.roles().into_iter();
        let ends_in_it = roles.as_slice().last().is_some_and(&is_unwanted);
        self.lines.retain(|_| !roles.next().is_some_and(|role| is_unwanted(&role)));
        // The gap before a last section goes with it.
        while ends_in_it && self.lines.pop_if(|line| line.text.trim().is_empty()).is_some() {}
    }

    fn add_sections(&mut self, names: &[String]) {
        let mut known: HashSet<_> = self.roles().into_iter().filter_map(|it| it.section).collect();
        for name in names.iter().filter(|name| known.insert(name.to_string())) {
            let gap = self.lines.last().filter(|line| !line.text.trim().is_empty());
            let lines = gap.map(|_| String::new()).into_iter().chain([format!("[{name}]")]);
            self.lines.add(usize::MAX, lines);
        }
    }

    fn sections<'a>(&'a self, roles: &'a [Role]) -> HashMap<&'a Option<String>, Section<'a>> {
        let mut sections = HashMap::<_, Section>::new();
        let all = roles.iter().zip(self.lines.iter()).enumerate();
        for (index, (role, line)) in all.filter(|(_, (role, _))| !role.is_heading) {
            let section = sections.entry(&role.section).or_default();
            if let Some(key) = role.key.as_deref() {
                section.options.entry(key).or_default().push(index);
                section.last_option = Some(key);
            }
            if let Some((key, _)) = line.text.strip_prefix('#').and_then(|rest| self.pair(rest)) {
                section.comments.entry(key).or_insert(index);
            }
            section.last_line =
                (!line.text.trim().is_empty()).then_some(index).or(section.last_line);
        }
        sections
    }

    /// Each in place of the option, or of the comment that shows it, or else at its section's end.
    fn set(&mut self, options: &[(Option<String>, String, &Value)], gap: &str) {
        let (roles, empty) = (self.roles(), Section::default());
        let sections = self.sections(&roles);
        // By the line that they go before, and whether they take its place.
        let (mut added, mut removed) = (BTreeMap::<_, Vec<_>>::new(), HashSet::<usize>::new());
        for (section, key, value) in options {
            let (section, value) = (sections.get(section).unwrap_or(&empty), value.to_string());
            let own = section.options.get(key.as_str());
            let lines = own.into_iter().flatten().filter_map(|index| self.lines.get(*index));
            let written: Vec<_> = lines.map(|line| line.text.as_str()).collect();
            if self.pair(&written.join("\n")).is_some_and(|(_, old)| old == value.trim()) {
                continue;
            }
            let comment = section.comments.get(key.as_str()).map_or(&[][..], std::slice::from_ref);
            let old = own.map_or(comment, Vec::as_slice);
            let place = old.first().copied().or(section.last_line.map(|index| index + 1));
            let neighbour = own.or_else(|| section.options.get(section.last_option?));
            let neighbour = neighbour.and_then(|lines| self.lines.get(*lines.first()?));
            let indentation = neighbour.map_or("", |line| line.indentation());
            let new = format!("{indentation}{key}{gap}{}{gap}{}", self.separator, value.trim());
            added.entry((place.unwrap_or(0), !old.is_empty())).or_default().push(new);
            removed.extend(old);
        }
        let old = std::mem::take(&mut *self.lines).into_iter().map(Some).chain([None]);
        for (index, line) in old.enumerate() {
            let new = added.range((index, false)..=(index, true)).flat_map(|(_, texts)| texts);
            self.lines.add(usize::MAX, new.flat_map(|text| split(text)));
            self.lines.extend(line.filter(|_| !removed.contains(&index)));
        }
    }
}
