//! `cmd.*`: the author's own commands and scripts.

mod invocation;
mod lookups;
mod script_source;
mod stateful;
mod states;
mod verdict;

pub use invocation::{Invocation, default_shell};
use saltern_contract::{Kind, Module, Parameter, Signature};
use saltern_model::{Call, Code, Diagnostic, Position};

pub fn module() -> Module {
    lookups::declare(states::declare(Module::built_in("cmd", "Runs commands and scripts.")))
}

/// Runs a command of ours as `cmd.run` would with only `runas`, and in the user's own locale.
pub fn as_user(runas: Option<&str>, position: &Position) -> Result<Invocation, Diagnostic> {
    let named = [("runas".into(), runas.into()), ("reset_system_locale".into(), false.into())];
    let call = Call { named: named.into(), ..Call::default() };
    let args = with_options(Signature::new("")).bind_call(&call, position, &mut Vec::new());
    let invalid = || Diagnostic::error(Code::InvalidArgument, "`runas` is not a user").at(position);
    Invocation::new(&args.ok_or_else(invalid)?)
}

/// The arguments that states and functions share. The first three are in Salt's order.
fn with_options(signature: Signature) -> Signature {
    let texts = || Kind::list_of(Kind::Text);
    signature
        .optional("cwd", Kind::Text, "The working folder. By default, the user's home.")
        .optional("stdin", Kind::Text, "Text for standard input, in which `\\n` is a newline.")
        .with(
            Parameter::new(
                "runas",
                Kind::Text,
                "Run as this user, with the environment of their login.",
            )
            .alias("user"),
        )
        .optional("group", Kind::Text, "Run with this primary group.")
        .optional("shell", Kind::Text, "The shell to use. By default, the `shell` grain.")
        .optional(
            "python_shell",
            Kind::Bool,
            "If false, split the command into words and use no shell.",
        )
        .optional("env", Kind::Any, "Variables, as a map or a list of maps. Values are literal.")
        .flag("clean_env", false, "Start from an empty environment.")
        .optional("prepend_path", Kind::Text, "Folders to put at the front of `PATH`.")
        .optional("umask", Kind::Mode, "The umask.")
        .optional("timeout", Kind::Number, "Seconds after which the command is ended and fails.")
        .optional("success_retcodes", Kind::list_of(Kind::Int), "Exit statuses that count as 0.")
        .optional("success_stdout", texts(), "Any of these in standard output means success.")
        .optional("success_stderr", texts(), "Any of these in standard error means success.")
        .flag("hide_output", false, "Leave the output out of the result.")
        .flag("rstrip", true, "Remove white space from the end of the output.")
        .flag("stdin_raw_newlines", false, "Leave `\\n` in `stdin` as it is.")
        .flag("reset_system_locale", true, "Run in the C locale, unless `env` sets another.")
        .flag("bg", false, "Start the command and do not wait for it.")
        .optional(
            "output_loglevel",
            Kind::Text,
            "Salt's log level for the output. saltern logs none.",
        )
        .flag("ignore_retcode", false, "Salt logs no error for a failure. saltern never logs one.")
        .unsupported(&["root", "password", "use_vt", "output_encoding", "encoded_cmd", "saltenv"])
}
