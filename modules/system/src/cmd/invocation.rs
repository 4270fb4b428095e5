//! From a command and its options to a script for the host.
//!
//! The command and its variables reach the shell through one environment variable, which only
//! the same user can read, and not through a command line, which anyone can.

use std::time::Duration;

use saltern_contract::Args;
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Input, Output, Request, quote};

use crate::script::words;

/// Shells that a login may have and that run POSIX commands as they are.
const DEFAULT_SHELLS: [&str; 4] = ["sh", "bash", "dash", "ash"];
const OTHER_EVAL_SHELLS: [&str; 3] = ["zsh", "ksh", "mksh"];

/// Starts standard error when the command could not be started at all.
const NOT_STARTED: &str = "saltern: not started: ";

const LOCALE: &str = "LANGUAGE=C LC_CTYPE=C LC_NUMERIC=C LC_TIME=C LC_COLLATE=C LC_MESSAGES=C";

/// Takes what a login would export, but for its idle timeout, and none of what it would print.
const LOGIN: &str = r#"eval "$("$0" -l -c 'export -p >&3' 3>&1 >/dev/null 2>&1 </dev/null | sed '/^[a-z -]* TMOUT=/d')" 2>/dev/null"#;

/// The login shell if commands can be given to it, or else `/bin/sh`.
pub fn default_shell(login_shell: &str) -> &str {
    if DEFAULT_SHELLS.contains(&base_name(login_shell)) { login_shell } else { "/bin/sh" }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Why the command did not start, if it did not.
pub fn not_started(output: &Output) -> Option<String> {
    output.error_text().strip_prefix(NOT_STARTED).map(String::from)
}

fn give_up(reason: &str) -> String {
    format!("{{ printf '%s\\n' {} >&2; exit 126; }}", quote(&format!("{NOT_STARTED}{reason}")))
}

pub struct Invocation {
    pub args: Args,
    variables: Vec<(String, String)>,
    /// Used if the arguments name none. With neither, the host chooses.
    pub fallback_shell: Option<String>,
    pub merge_stderr: bool,
}

impl Invocation {
    pub fn new(args: &Args) -> Result<Self, Diagnostic> {
        let variables = variables(args)?;
        Ok(Self { args: args.clone(), variables, fallback_shell: None, merge_stderr: false })
    }

    pub fn request(&self, command: &str) -> Result<Request, Diagnostic> {
        Ok(self.request_for(&self.for_the_shell(command)?))
    }

    /// `command` comes from [`Self::for_the_shell`].
    pub fn request_for(&self, command: &str) -> Request {
        self.finish(self.launch(command))
    }

    pub fn for_the_shell(&self, command: &str) -> Result<String, Diagnostic> {
        Ok(match self.args.get("python_shell") {
            Some(Value::Bool(false)) => words(shlex::split(command).ok_or_else(|| {
                self.args
                    .invalid("python_shell", "the command has an unclosed quote")
                    .hint("close it")
            })?),
            _ => command.into(),
        })
    }

    /// `save` writes the script to `$SALTERN_SCRIPT`, which `command` runs.
    pub fn script_request(&self, save: &str, command: &str, input: Input) -> Request {
        let owner = self.args.text("runas").map_or_else(String::new, |user| {
            let refusal = give_up(&format!("cannot hand the script to user `{user}`"));
            format!("chown -- {} \"$SALTERN_SCRIPT\" 2>/dev/null || {refusal}\n", quote(user))
        });
        // A script in the background may not have been opened yet when we return.
        let (clean_up, command) = match self.args.flag("bg") {
            true => (":", format!("trap 'rm -f \"$SALTERN_SCRIPT\"' EXIT; {command}")),
            false => ("rm -f \"$SALTERN_SCRIPT\"", command.into()),
        };
        let script = format!(
            "SALTERN_SCRIPT=$(mktemp) || exit; export SALTERN_SCRIPT\n\
             trap '{clean_up}' EXIT; trap 'exit 143' HUP TERM\n\
             {{ {save}; }} >\"$SALTERN_SCRIPT\" || exit\n{owner}(\n{}\n)",
            self.launch(&command)
        );
        self.finish(script).input(input)
    }

    fn finish(&self, script: String) -> Request {
        let timeout = self.args.seconds("timeout").filter(|limit| *limit > Duration::ZERO);
        Request { timeout, ..Request::new(script) }
    }

    fn shell(&self) -> Option<&str> {
        self.args.text("shell").or(self.fallback_shell.as_deref())
    }

    /// The outer script: it picks the shell and the user.
    fn launch(&self, command: &str) -> String {
        let evaluates = |shell: &str| {
            DEFAULT_SHELLS.iter().chain(&OTHER_EVAL_SHELLS).any(|name| *name == base_name(shell))
        };
        let (choose_shell, run) = match self.shell() {
            Some(shell) if !evaluates(shell) => {
                ("shell=/bin/sh".into(), format!("exec {}", words([shell, "-c", command])))
            }
            Some(shell) => (format!("shell={}", quote(shell)), format!("eval {}", quote(command))),
            None => {
                let known = DEFAULT_SHELLS.map(|name| format!("*/{name}")).join("|");
                let choose =
                    format!("case ${{SHELL-}} in {known}) shell=$SHELL;; *) shell=/bin/sh;; esac");
                (choose, format!("eval {}", quote(command)))
            }
        };
        let inner = quote(&format!("unset SALTERN_COMMAND; {}; {run}", self.settings().join("; ")));
        let start = match self.args.flag("bg") {
            true => "$(command -v setsid) nohup \"$@\" >/dev/null 2>&1 &",
            false => "exec \"$@\"",
        };
        format!(
            "{choose_shell}\nexport SALTERN_COMMAND={inner}\n\
             set -- \"$shell\" -c 'eval \"$SALTERN_COMMAND\"'\n{}{}{start}",
            self.switch_user(),
            self.feed(),
        )
    }

    /// Puts what changes the user in front of the positional parameters.
    fn switch_user(&self) -> String {
        let (runas, group) = (self.args.text("runas"), self.args.text("group"));
        if runas.is_none() && group.is_none() {
            return String::new();
        }
        let name = runas.unwrap_or_default();
        format!(
            "user={} group={}\nno_user() {}\nnot_root() {}\nno_runuser() {}\n{}",
            runas.map_or("$(id -un)".into(), quote),
            quote(group.unwrap_or_default()),
            give_up(&format!("there is no user `{name}`; create it first, or change `runas`")),
            give_up("only root can change user or group; set `sudo: true` in the roster"),
            give_up("`group` needs util-linux's runuser on the host"),
            include_str!("switch_user.sh"),
        )
    }

    /// What starts the last line of the outer script.
    fn feed(&self) -> String {
        let Some(text) = self.args.text("stdin") else { return "</dev/null ".into() };
        let raw = self.args.flag("stdin_raw_newlines");
        let text = if raw { text.into() } else { text.replace("\\n", "\n") };
        format!("printf %s {} | ", quote(&text))
    }

    /// The start of the inner script, which runs as the chosen user.
    fn settings(&self) -> Vec<String> {
        let (args, mut steps) = (&self.args, Vec::new());
        if args.flag("clean_env") {
            let names = r"env | sed -n '/^SALTERN_/d; s/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'";
            steps.push(format!("unset $({names}) 2>/dev/null; PATH=/usr/sbin:/usr/bin:/sbin:/bin"));
        } else if args.text("runas").is_some() {
            steps.push(LOGIN.into());
        }
        steps.push(match args.text("cwd") {
            None => "cd 2>/dev/null || cd /".into(),
            Some(folder) => {
                let reason = format!("cannot enter `{folder}`; make it first, or change `cwd`");
                format!("cd -- {} 2>/dev/null || {}", quote(folder), give_up(&reason))
            }
        });
        if args.flag("reset_system_locale") {
            steps.push(format!("unset LC_ALL; export {LOCALE}"));
        }
        steps.extend(
            self.variables.iter().map(|(key, text)| format!("export {key}={}", quote(text))),
        );
        steps.extend(
            args.text("prepend_path").map(|to| format!("export PATH={}:\"$PATH\"", quote(to))),
        );
        steps.extend(args.text("umask").map(|mask| format!("umask {mask}")));
        steps.extend(self.merge_stderr.then(|| "exec 2>&1".into()));
        steps
    }
}

fn variables(args: &Args) -> Result<Vec<(String, String)>, Diagnostic> {
    let invalid = |message| args.invalid("env", message).hint("write `- env: {NAME: value}`");
    let mut variables = Vec::new();
    for item in args.list("env") {
        let pairs = item
            .as_map()
            .ok_or_else(|| invalid(format!("`env` holds {}, not a map", item.kind())))?;
        for (name, value) in pairs {
            let name = name.to_string();
            let is_plain =
                name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            if !is_plain || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
                return Err(invalid(format!("a shell cannot set a variable named `{name}`")));
            }
            variables.push((name, if value.is_null() { String::new() } else { value.to_string() }));
        }
    }
    Ok(variables)
}
