//! Getting the script of `cmd.script` to the host, and the command that runs it there.

use std::sync::Arc;

use saltern_contract::{Args, Context};
use saltern_model::{Diagnostic, Map, Template};
use saltern_transport::{Input, Request, quote};

use super::invocation::Invocation;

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
    if let Some(path) = source.strip_prefix("salt://") {
        let contents = contents(path, args, context).map_err(|e| e.at(args.position("source")))?;
        return Ok(how.script_request("cat", &command, Input::Bytes(contents)));
    }
    if args.text("template").is_some() {
        let error = args.invalid("template", "only a `salt://` script can be a template");
        return Err(error.hint("move the script into the state tree"));
    }
    let path = source.strip_prefix("file://").unwrap_or(source);
    let save = if path.starts_with('/') {
        format!("cat {}", quote(path))
    } else if source.starts_with("https://") || source.starts_with("http://") {
        let setting = format!("url = \"{}\"", source.replace('\\', "\\\\").replace('"', "\\\""));
        format!("printf %s {} | curl -fsSL -K -", quote(&setting))
    } else {
        let error = args.invalid("source", format!("`{source}` is not the place of a script"));
        return Err(error.hint("give `source` as salt://PATH, a URL, or a path on the host"));
    };
    Ok(how.script_request(&save, &command, Input::None))
}

fn contents(path: &str, args: &Args, context: &Context) -> Result<Arc<[u8]>, Diagnostic> {
    let raw = context.files.read(path)?;
    if args.text("template").is_none() {
        return Ok(raw);
    }
    let layers = ["defaults", "context"].into_iter().filter_map(|key| args.map(key));
    let variables: Map = layers.flat_map(Map::clone).collect();
    Ok(context.templates.render(Template::File(path), &variables)?.into_bytes().into())
}
