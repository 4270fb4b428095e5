//! What pip has to install or remove. pip's own library judges each requirement.

use async_trait::async_trait;
use saltern_contract::files::decode;
use saltern_contract::{
    Action, Args, Asked, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Parameter, Rule, Script, Signature, State, StateSpec, Writer,
};
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Request, quote};

use super::{SWITCHES, prelude, with_install_options, with_place};
use crate::common::{check_one_line, salt_file};
use crate::script::{SCRATCH, request_as_user, words};

fn with_environment(about: &str) -> Signature {
    let place = Parameter::new(
        "bin_env",
        Kind::Text,
        "A virtualenv, a Python or its pip. By default, `python3`.",
    );
    Signature::new(about)
        .optional("name", Kind::Text, "A requirement, unless others are given.")
        .with(place.alias("pip_bin"))
}

pub fn installed() -> StateSpec {
    StateSpec::new(
        with_install_options(with_environment("Keeps Python packages installed."), ""),
        |args, context| {
            let own = (!args.flag("pkgs") && !args.flag("requirements")).then(|| args.name());
            Ok(Box::new(Packages::read(args, context, args.text("bin_env"), own)?))
        },
    )
}

pub fn removed() -> StateSpec {
    let decide = |args: &Args, facts: &Facts| {
        let start = prelude(args, args.text("bin_env"));
        let verdicts = judge(args, facts, &start, &[args.name().into()])?.unwrap_or("met".into());
        match verdicts.split(' ').next() {
            Some("unmet") => return Ok(Decision::done("it is not installed")),
            Some("met") => {}
            _ => return Err(Halt::refuse("`name` is not a package's name")),
        }
        let request = request_as_user(
            args,
            &format!(r#"{start}"$python" -m pip uninstall --yes -- {}"#, quote(args.name())),
        )?;
        let change = Change::new("would remove it", "removed it").change("removed", args.name());
        Ok(change.action(Script::new("remove it", request)).then_confirm().into())
    };
    Rule { check: |args| check_one_line(args, &["name"]), needs: |_| Vec::new(), decide }
        .state(with_place(with_environment("Removes a Python package.")))
}

fn judge(args: &Args, facts: &Facts, start: &str, lines: &[String]) -> Observed<Option<String>> {
    let script = format!(
        "{start}printf '%s\\n' {} | \"$python\" -c {}",
        words(lines),
        quote(include_str!("unmet.py"))
    );
    let question = Asked::new("ask pip what is installed", request_as_user(args, &script)?.script);
    if lines.iter().any(|line| line.contains("://")) { question.never_saved() } else { question }
        .text(facts)
}

pub struct Packages {
    args: Args,
    start: String,
    names: Vec<String>,
    /// The text of a `salt://` requirements file.
    shipped: Option<String>,
}

impl Packages {
    pub fn read(
        args: &Args,
        context: &Context,
        environment: Option<&str>,
        own: Option<&str>,
    ) -> Result<Self, Diagnostic> {
        let names: Vec<_> = args.texts("pkgs").into_iter().chain(own.map(String::from)).collect();
        if let Some(odd) = names.iter().find(|it| it.starts_with('-') || it.contains('\n')) {
            return Err(args
                .invalid("pkgs", format!("{odd:?} is not a requirement"))
                .hint("give options under `extra_args`"));
        }
        let shipped = args.text("requirements").filter(|it| it.starts_with("salt://"));
        let shipped =
            shipped.map(|url| salt_file(args, "requirements", url, context)).transpose()?;
        let shipped = shipped.map(|bytes| decode(&bytes).trim_start_matches('\u{feff}').into());
        Ok(Self { args: args.clone(), start: prelude(args, environment), names, shipped })
    }

    /// Each requirement on one line, without the options that only say where to find it.
    fn lines(&self, facts: &Facts) -> Observed<Vec<String>> {
        let text = match (&self.shipped, self.args.text("requirements")) {
            (Some(text), _) => text.clone(),
            (None, Some(path)) => {
                let path = self
                    .args
                    .text("cwd")
                    .filter(|_| !path.starts_with('/'))
                    .map_or(path.into(), |it| format!("{it}/{path}"));
                let missing = || Halt::refuse(format!("{path} does not exist; make it first"));
                decode(&facts.files().read(&path)?.ok_or_else(missing)?)
            }
            (None, None) => String::new(),
        };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\\\n", " ");
        let plain = |line: &str| {
            line.split(" #")
                .next()
                .unwrap_or_default()
                .split(" --hash")
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned()
        };
        let adds = |line: &String| {
            ["-r", "-e", "-c", "--requirement", "--editable", "--constraint"]
                .iter()
                .any(|it| line.starts_with(it))
        };
        let lines = text
            .lines()
            .map(plain)
            .filter(|line| adds(line) || !(line.is_empty() || line.starts_with(['#', '-'])));
        Ok(self.names.iter().cloned().chain(lines).collect())
    }

    /// Adds the installation to `change`, if one is due. In a `is_new` environment all of it is.
    pub fn add_to(&self, change: Change, facts: &Facts, is_new: bool) -> Observed<(Change, bool)> {
        let (args, lines) = (&self.args, self.lines(facts)?);
        if lines.is_empty() {
            return Ok((change, false));
        }
        let verdicts = if is_new { None } else { judge(args, facts, &self.start, &lines)? };
        let having = |wanted: &str| -> Vec<_> {
            let verdict = |index| {
                verdicts
                    .as_ref()
                    .and_then(|it| it.lines().nth(index)?.split(' ').next())
                    .unwrap_or("unmet")
            };
            lines
                .iter()
                .enumerate()
                .filter(|(index, _)| verdict(*index) == wanted)
                .map(|(_, line)| shown(line))
                .collect()
        };
        let (unmet, others) = (having("unmet"), having("other"));
        let change = match (unmet.is_empty(), others.is_empty() && !args.flag("upgrade")) {
            (true, true) => return Ok((change, false)),
            (true, false) => change
                .change("packages", Value::list([others, having("met")].concat()))
                .uncertain("only pip can tell whether it has anything to do"),
            (false, _) => change.change("packages", Value::list([unmet, others].concat())),
        };
        let switches = SWITCHES
            .iter()
            .chain(&[("upgrade", "--upgrade")])
            .filter(|it| args.flag(it.0))
            .map(|it| it.1.to_owned());
        let options = words(switches.chain(args.texts("extra_args")));
        let file = match (&self.shipped, args.text("requirements")) {
            (Some(_), _) => r#"-r "$scratch/requirements""#.into(),
            (None, path) => path.map(|it| words(["-r", it])).unwrap_or_default(),
        };
        let script = format!(
            "{}{SCRATCH}\nprintf %s {} >\"$scratch/requirements\"\n\"$python\" -m pip install {options} {file} -- {}",
            self.start,
            quote(self.shipped.as_deref().unwrap_or_default()),
            words(&self.names)
        );
        Ok((change.action(Install(request_as_user(args, &script)?)), true))
    }
}

fn shown(line: &str) -> String {
    line.split(' ').map(crate::common::without_login).collect::<Vec<_>>().join(" ")
}

impl State for Packages {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (change, is_due) =
            self.add_to(Change::new("would run pip", "ran pip"), facts, false)?;
        Ok(if is_due { change.into() } else { Decision::done("already installed") })
    }
}

struct Install(Request);

#[async_trait]
impl Action for Install {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let text = writer.must("install the packages", self.0.clone()).await?.text();
        match text.lines().find_map(|line| line.strip_prefix("Successfully installed ")) {
            Some(list) => {
                drop(outcome.changes.insert("packages".into(), Value::list(list.split(' '))))
            }
            None => drop(outcome.changes.shift_remove("packages")),
        }
        Ok(())
    }
}
