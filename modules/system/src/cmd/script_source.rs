//! Getting the script of `cmd.script` to the host, and the command that runs it there.

use saltern_contract::{Args, Context};
use saltern_files::Download;
use saltern_model::Diagnostic;
use saltern_transport::{Input, Request, quote};

use super::invocation::Invocation;
use crate::common::salt_file;

/// Runs the script through the interpreter on its first line, so that it need not lie where
/// programs may be executed. The arguments follow.
const RUN: &str = r#"IFS= read -r first <"$SALTERN_SCRIPT"; case $first in
    '#!'*) set -f; set -- $(printf %s "${first#??}"); set +f;;
    ?ELF*) chmod u+x "$SALTERN_SCRIPT"; set --;;
    *) set -- "$0";;
esac; "$@" "$SALTERN_SCRIPT""#;

pub fn request(args: &Args, context: &Context, how: &Invocation) -> Result<Request, Diagnostic> {
    let (first_word, rest) = args.name().split_once(' ').unwrap_or((args.name(), ""));
    let source = args.text("source").unwrap_or(first_word);
    let command = format!("{RUN} {}", args.text("args").unwrap_or(rest));
    if source.starts_with("salt://") || args.text("template").is_some() {
        let contents = salt_file(args, "source", source, context)?;
        return Ok(how.script_request("cat", &command, Input::Bytes(contents)));
    }
    let path = source.strip_prefix("file://").unwrap_or(source);
    let save = if path.starts_with('/') {
        format!("cat {}", quote(path))
    } else if let Some(download) = Download::new(source, args) {
        download.command()
    } else {
        let error = args.invalid("source", format!("`{source}` is not a valid script source"));
        return Err(error.hint("give `source` as salt://PATH, a URL, or a path on the host"));
    };
    Ok(how.script_request(&save, &command, Input::None))
}
