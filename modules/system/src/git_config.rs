//! `git.config_set` and `git.config_unset`: a user's or a repository's git settings.

use saltern_contract::files::sha256;
use saltern_contract::{
    Args, Change, Decision, Facts, Failure, Given, Halt, HostQuestion, Kind, Module, Observed,
    Parameter, Rule, Script, Signature,
};
use saltern_model::{Diagnostic, Pattern, PatternFlags, Value};
use saltern_transport::{Output, Request, quote};

use crate::accounts::existing_user;
use crate::cmd;
use crate::common::old_and_new;
use crate::script::{answer, words};

pub fn module() -> Module {
    let rule = |decide| Rule { check, needs: |_| Vec::new(), decide };
    let signature = |about, name| {
        Signature::new(about)
            .optional("name", Kind::Text, name)
            .optional("repo", Kind::Path, "The repository.")
            .flag("global", false, "The user's own settings, in place of a repository's.")
            .with(Parameter::new("runas", Kind::Text, "Run git as this user.").alias("user"))
    };
    let set = signature("Sets one of git's settings.", "The setting, such as `user.email`.").with(
        Parameter::new("value", Kind::list_of(Kind::Text), "Its value, or all of its values.")
            .alias("multivar"),
    );
    let unset = signature("Removes git's settings.", "A regular expression for their whole names.")
        .flag("all", false, "Also those that have several values.")
        .unsupported(&["value_regex"]);
    Module::built_in("git", "Checkouts, and git's settings.")
        .state("latest", crate::git_checkout::latest())
        .state("config_set", rule(set_one).state(set))
        .state("config_unset", rule(unset_matching).state(unset))
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    match args.flag("global") || args.get("repo").is_some() {
        true => Ok(()),
        false => Err(args
            .invalid("name", "the state does not say which git configuration to change")
            .hint("add `repo`, or `global: true`")),
    }
}

/// Runs `git config` once for each list of arguments.
fn git_config(args: &Args, before: &str, calls: &[Vec<&str>], after: &str) -> Observed<Request> {
    let scope = match args.flag("global") {
        true => vec!["git", "config", "--global"],
        false => vec!["git", "-C", args.required_text("repo"), "config", "--local"],
    };
    let commands: Vec<_> = calls.iter().map(|call| words(scope.iter().chain(call))).collect();
    let request = cmd::as_user(args.text("runas"), args.position("runas"))
        .and_then(|how| how.request(&format!("{before}{}{after}", commands.join(" && "))));
    request.map_err(|error| Halt::refuse(error.message))
}

#[derive(Clone, Debug)]
struct Settings(Request);

impl HostQuestion for Settings {
    /// Names and values, in order.
    type Answer = Vec<(String, String)>;

    fn name(&self) -> Option<String> {
        Some(format!("git config {:.8}", sha256(self.0.script.as_bytes())))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then(Vec::new)
    }

    fn script(&self) -> String {
        self.0.script.clone()
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let pair =
            |entry: &str| entry.split_once('\n').map(|(name, value)| (name.into(), value.into()));
        Ok(answer("read git's settings", &output)?.split('\0').filter_map(pair).collect())
    }
}

fn settings(args: &Args, facts: &Facts) -> Observed<Vec<(String, String)>> {
    args.text("runas").map(|user| existing_user(facts, user)).transpose()?;
    // Status 1 means that there are none.
    let question =
        Settings(git_config(args, "", &[vec!["-z", "--get-regexp", "."]], " || [ $? = 1 ]")?);
    match facts.host(&question) {
        // The user or the repository may be yet to come.
        Err(Halt::Failed(_)) if facts.has_simulated() => {
            facts.mark_uncertain("an earlier state may make the user or the repository");
            Ok(Vec::new())
        }
        found => Ok(found?.to_vec()),
    }
}

fn set_one(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, new) = (args.name(), args.texts("value"));
    let ours = settings(args, facts)?.into_iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
    let old: Vec<_> = ours.map(|(_, value)| value).collect();
    if new.is_empty() {
        return Err(Halt::refuse("`value` is missing; add it, or use git.config_unset"));
    }
    if old == new {
        return Ok(Decision::done("already set"));
    }
    let script = Script::new(format!("set {name}"), setting(args, &new)?);
    let change = Change::new("would set it", "set it")
        .change(name, old_and_new(Value::list(old), Value::list(&new)));
    Ok(change.action(script).then_confirm().into())
}

/// git takes a value only as an argument, which any user of the host can see. So it writes stand-ins
/// into a copy of its file, and the values come in a variable. The first call makes the file.
fn setting(args: &Args, values: &[impl AsRef<str>]) -> Observed<Request> {
    let stand_ins = (1..=values.len()).map(|number| {
        let verb = if number == 1 { "--replace-all" } else { "--add" };
        format!(
            r#"git config --file "$new" {verb} -- {} saltern-value-{number}"#,
            quote(args.name())
        )
    });
    let editor = format!(
        r#"edit() {{ set -e; file=$(readlink -f "$1"); new=$file.saltern; trap 'rm -f "$new"' EXIT; cp -p "$file" "$new"
git config --file "$new" --remove-section saltern-new; {}
text=$(awk 'BEGIN {{ split(ENVIRON["SALTERN_VALUES"], values, "\n") }} match($0, /saltern-value-[0-9]+$/) {{ $0 = substr($0, 1, RSTART - 1) values[substr($0, RSTART + 14)] }} 1' "$new")
printf '%s\n' "$text" >"$new"; mv "$new" "$file"; }}; edit"#,
        stand_ins.collect::<Vec<_>>().join("; ")
    );
    let spelled = |value: &str| {
        let escaped = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
            .replace('\t', r"\t");
        let needs_quotes = value.contains([';', '#', '\r']) || value.trim_matches(' ') != value;
        if needs_quotes { format!("\"{escaped}\"\n") } else { escaped + "\n" }
    };
    let lines: String = values.iter().map(|value| spelled(value.as_ref())).collect();
    let calls = [vec!["saltern-new.key", "1"], vec!["--edit"]];
    let variables =
        format!("export GIT_EDITOR={} SALTERN_VALUES={}; ", quote(&editor), quote(&lines));
    git_config(args, &variables, &calls, "")
}

fn unset_matching(args: &Args, facts: &Facts) -> Observed<Decision> {
    let pattern = Pattern::new(&format!("^(?i:{})$", args.name()), PatternFlags::default());
    let pattern = pattern
        .map_err(|error| Halt::refuse(format!("`name` is a bad regular expression: {error}")))?;
    let all = settings(args, facts)?;
    let mut names: Vec<_> = all
        .iter()
        .map(|(name, _)| name.as_str())
        .filter(|name| pattern.is_in(name).unwrap_or(false))
        .collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return Ok(Decision::done("already unset"));
    }
    let verb = if args.flag("all") { "--unset-all" } else { "--unset" };
    let calls: Vec<_> = names.iter().map(|name| vec![verb, "--", name]).collect();
    let script =
        Script::new(format!("unset {}", names.join(", ")), git_config(args, "", &calls, "")?);
    Ok(Change::new("would unset it", "unset it")
        .change("unset", Value::list(names))
        .action(script)
        .then_confirm()
        .into())
}
