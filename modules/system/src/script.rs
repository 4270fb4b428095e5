//! What our host scripts have in common.

use saltern_contract::{Facts, Failure, Halt, HostQuestion, Item, Items, Observed, Script};
use saltern_transport::{Output, Request, quote};

/// Finds the administrator's tools for any login, and has them speak plain English.
pub const PRELUDE: &str = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; export PATH LC_ALL=C\n";

/// Makes `$scratch`, a folder that goes when the script ends, and stops at the first error.
pub const SCRATCH: &str =
    r#"set -e; scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; trap 'exit 143' HUP TERM"#;

/// Each item as one shell word.
pub fn words<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    items.into_iter().map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(" ")
}

/// A script of ours that stops at its first error.
pub fn request(script: &str) -> Request {
    Request::new(format!("{PRELUDE}set -e\n{script}"))
}

/// `doing` follows "could not".
pub fn action(doing: impl Into<String>, script: &str) -> Script {
    Script::new(doing, request(script))
}

/// A question whose script stops at its first error.
pub fn asked(doing: impl Into<String>, script: &str) -> saltern_contract::Asked {
    saltern_contract::Asked::new(doing, request(script).script)
}

/// As [`request`], run by the state's `user`.
pub fn request_as_user(args: &saltern_contract::Args, script: &str) -> Observed<Request> {
    let how = crate::cmd::as_user(args.text("user"), args.position("user"));
    how.and_then(|how| how.request(&request(script).script))
        .map_err(|error| Halt::refuse(error.message))
}

/// The output of a question's script, which must have succeeded.
pub fn answer(doing: &str, output: &Output) -> Result<String, Failure> {
    if output.succeeded() { Ok(output.text()) } else { Err(Failure::of_command(doing, output)) }
}

/// Refuses a change that the host would refuse, so that a dry run does not promise it.
pub fn require_root(facts: &Facts, doing: &str) -> Observed<()> {
    if facts.files().identity()?.is_root() {
        return Ok(());
    }
    Err(Halt::refuse(format!("only root can {doing}; set `sudo: true` in the roster")))
}

/// Refuses for lack of something, unless a dry run has simulated a change that may bring it.
pub fn refuse_unless_simulated(facts: &Facts, lack: impl Into<String>) -> Observed<()> {
    if facts.unknown_effects() == 0 {
        return Err(Halt::refuse(lack));
    }
    facts.mark_uncertain("an earlier state may supply what is missing");
    Ok(())
}

/// A question whose answer is what a short script of ours prints, if it succeeds.
#[derive(Clone, Debug)]
pub struct Printed {
    name: String,
    script: String,
}

impl Printed {
    /// `name` is what saved facts keep the answer under.
    pub fn new(name: impl Into<String>, script: impl Into<String>) -> Self {
        Self { name: name.into(), script: script.into() }
    }
}

impl HostQuestion for Printed {
    type Answer = Option<String>;

    fn name(&self) -> Option<String> {
        Some(self.name.clone())
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        Some(
            answer
                .iter()
                .map(|text| (self.name.clone(), Item::with_contents("set", text)))
                .collect(),
        )
    }

    fn script(&self) -> String {
        format!("{PRELUDE}{}", self.script)
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        Ok(output.succeeded().then(|| output.text()))
    }
}

/// The output of a script that prints `@@ NAME` before each of its parts.
pub struct Sections<'a>(Vec<(&'a str, Vec<&'a str>)>);

impl<'a> Sections<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut sections: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in text.lines() {
            match (line.strip_prefix("@@ "), sections.last_mut()) {
                (Some(name), _) => sections.push((name, Vec::new())),
                (None, Some((_, lines))) => lines.push(line),
                (None, None) => {}
            }
        }
        Self(sections)
    }

    /// Empty if there is no such part.
    pub fn lines(&self, name: &str) -> &[&'a str] {
        self.0.iter().find(|(found, _)| *found == name).map_or(&[], |(_, lines)| lines)
    }

    pub fn first(&self, name: &str) -> Option<&'a str> {
        self.lines(name).first().copied()
    }
}
