//! `locale.*`: the locales that glibc has, and the host's default one.

use saltern_contract::files::{Edit, Files};
use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Module, Observed, Query, Rule, Signature,
};
use saltern_model::Diagnostic;

use crate::common::{check_word, draft_lines, read_lines, set_line};
use crate::script::{Printed, action, require_root, words};

/// Debian makes its locales anew from this list when glibc is upgraded.
const ALIASES: &str = "/usr/share/locale/locale.alias";
const WANTED_FILE: &str = "/etc/locale.gen";

const SUPPORTED_FILE: &str = "/usr/share/i18n/SUPPORTED";

pub fn module() -> Module {
    let named = |about| {
        Signature::new(about).required(
            "name",
            Kind::Text,
            "Such as `nb_NO.UTF-8`; the id, by default.",
        )
    };
    let present = Rule { check, needs: |_| vec![Query::host(available())], decide: present };
    let system = Rule { check, needs: |_| vec![Query::host(available())], decide: system };
    Module::built_in("locale", "Locales of glibc.")
        .state("present", present.state(named("Generates a locale.")))
        .state("system", system.state(named("Sets the host's `LANG`.")))
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    check_word(args, "name", Locale::of(args).name)?;
    if args.name().contains(|c: char| !c.is_ascii_alphanumeric() && !"_.@- ".contains(c)) {
        let error = args.invalid("name", format!("{:?} is not a locale", args.name()));
        return Err(error.hint("write it as `nb_NO.UTF-8`"));
    }
    Ok(())
}

/// As a line of [`WANTED_FILE`] has it: `nb_NO.UTF-8`, and perhaps a character set after that.
struct Locale<'a> {
    name: &'a str,
    characters: Option<&'a str>,
}

impl<'a> Locale<'a> {
    fn of(args: &'a Args) -> Self {
        Self::parse(args.name())
    }

    fn parse(line: &'a str) -> Self {
        let mut words = line.split_whitespace();
        Self { name: words.next().unwrap_or_default(), characters: words.next() }
    }

    /// `locale -a` spells `UTF-8` as `utf8`.
    fn is(&self, other: &str) -> bool {
        let plain = |name: &str| name.to_lowercase().replace('-', "");
        plain(self.name) == plain(other)
    }

    /// The source and the character set that `localedef` takes.
    fn parts(&self, files: &Files) -> Observed<(String, String)> {
        let (rest, modifier) = self.name.split_at(self.name.find('@').unwrap_or(self.name.len()));
        let (language, in_name) =
            rest.split_once('.').map_or((rest, None), |(it, set)| (it, Some(set)));
        // Red Hat keeps it as glibc's makefile has it: `en_NG/UTF-8 \`.
        let supported: Vec<_> =
            read_lines(files, SUPPORTED_FILE)?.iter().map(|it| it.replace('/', " ")).collect();
        let listed = supported.iter().map(|line| Locale::parse(line)).find(|it| self.is(it.name));
        let set = self.characters.or(listed.and_then(|it| it.characters)).or(in_name).ok_or_else(|| {
            Halt::refuse(format!(
                "{SUPPORTED_FILE} does not say which character set {} has; name one, as in {language}.UTF-8",
                self.name
            ))
        })?;
        Ok((format!("{language}{modifier}"), set.to_uppercase().replace("UTF8", "UTF-8")))
    }
}

fn available() -> Printed {
    Printed::new("locales", "locale -a")
}

fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let locale = Locale::of(args);
    let known = Option::clone(&*facts.host(&available())?).unwrap_or_default();
    if known.lines().any(|line| locale.is(line)) {
        return Ok(Decision::done("already present"));
    }
    require_root(facts, "generate a locale")?;
    let (source, characters) = locale.parts(&facts.files())?;
    let aliases =
        facts.files().target(ALIASES)?.map(|_| format!("-A {ALIASES} ")).unwrap_or_default();
    let script =
        format!("localedef {aliases}{}", words(["-i", &source, "-f", &characters, locale.name]));
    let after = format!("{known}\n{}", locale.name);
    let generate = action(format!("generate the locale {}", locale.name), &script)
        .with_effect(move |facts| facts.simulate_host(&available(), Some(after.clone())));
    let change = Change::new("would generate it", "generated it").change("locale", locale.name);
    let mut files = facts.files();
    if files.target(WANTED_FILE)?.is_some() {
        let lines = set_line(
            &read_lines(&files, WANTED_FILE)?,
            &format!("{} {characters}", locale.name),
            |line| locale.is(Locale::parse(line.trim_start_matches('#')).name),
            |line| !line.starts_with('#'),
        );
        draft_lines(&mut files, &Edit::new(WANTED_FILE), &lines)?;
    }
    Ok(files.add_to(change.action(generate)).then_confirm().into())
}

fn system(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, mut files) = (Locale::of(args).name, facts.files());
    let is_debian = files.target("/etc/debian_version")?.is_some();
    let edit = Edit::new(if is_debian { "/etc/default/locale" } else { "/etc/locale.conf" });
    let lines = set_line(
        &read_lines(&files, &edit.path)?,
        &format!("LANG={name}"),
        |line| line.starts_with("LANG="),
        |line| line.trim_end().replace(['"', '\''], "") == format!("LANG={name}"),
    );
    let known = Option::clone(&*facts.host(&available())?);
    let is_missing =
        known.is_some_and(|known| !known.lines().any(|line| Locale::of(args).is(line)));
    let warning = is_missing
        .then(|| format!("the host has no locale {name}; make it first with locale.present"));
    let Some(diff) = draft_lines(&mut files, &edit, &lines)? else {
        return Ok(Decision::done("already set").warnings(warning));
    };
    let change = Change::new("would set it", "set it").change("locale", name).change("diff", diff);
    Ok(Decision::from(files.add_to(change)).warnings(warning))
}
