//! `file.append` and `file.prepend`

use saltern_contract::files::{Source, decode};
use saltern_contract::{Args, Context, Kind, Prepared, Signature, StateSpec};
use saltern_model::{Diagnostic, Value};

use super::TextEdit;
use super::lines::Lines;
use crate::arguments;
use crate::source::{Origins, Rendering};

fn signature(about: &str) -> Signature {
    let signature = arguments::makedirs(arguments::on_path(about)).optional(
        "text",
        Kind::Any,
        "The text, or a list of texts. Each is added unless the file has it somewhere.",
    );
    arguments::utf8_only(arguments::show_changes(declare_sources(signature)))
}

pub fn declare_sources(signature: Signature) -> Signature {
    Rendering::declare(signature, true)
        .optional("source", Kind::Any, "Take the text from salt://PATH or a path on the host.")
        .optional("sources", Kind::list_of(Kind::Text), "Take the text from all of these sources.")
        .unsupported(&["source_hash", "source_hashes"])
}

/// The texts of `source` or `sources`. The inner error waits for the state's turn.
pub fn source_texts(
    args: &Args,
    context: &Context,
) -> Result<Result<Vec<String>, String>, Diagnostic> {
    arguments::at_most_one(args, &["source", "sources"])?;
    let rendering = Rendering::read(args, context)?;
    let each = args.list("sources").chunks(1).chain([args.list("source")]);
    let mut texts = Vec::new();
    for candidates in each.filter(|candidates| candidates.iter().any(Value::is_truthy)) {
        let origins =
            Origins::of(candidates, args, context).map_err(|it| it.at(args.position("source")))?;
        match rendering.contents(&origins, args.name())?.map(|file| file.source) {
            Some(Source::Bytes(bytes)) => texts.push(decode(&bytes)),
            _ => {
                return Ok(Err(format!(
                    "the source {} is not on the host",
                    Value::list(candidates.to_vec())
                )));
            }
        }
    }
    Ok(Ok(texts))
}

pub fn append() -> StateSpec {
    let signature = signature("Adds text at the end of a file, which is made if it is missing.")
        .flag("ignore_whitespace", true, "Count text as present whatever its spacing.");
    StateSpec::new(signature, |args, context| {
        let is_exact = !args.flag("ignore_whitespace");
        prepare(args, context, move |old, texts, lines| {
            let is_there =
                |text: &str| if is_exact { old.contains(text) } else { holds(old, text) };
            let missing = texts.iter().filter(|text| !is_there(text));
            lines.add(lines.len(), missing.flat_map(|text| text.lines()));
        })
    })
}

pub fn prepend() -> StateSpec {
    let signature = signature("Adds text at the start of a file, which is made if it is missing.")
        .flag("header", false, "Count the text as present only if the file starts with it.");
    StateSpec::new(signature, |args, context| {
        let is_header = args.flag("header");
        prepare(args, context, move |old, texts, lines| {
            let missing = texts.iter().filter(|text| is_header || !holds(old, text));
            let new: Vec<_> = missing.flat_map(|text| text.lines()).collect();
            if !old.lines().take(new.len()).eq(new.iter().copied()) {
                lines.add(0, new);
            }
        })
    })
}

fn prepare(
    args: &Args,
    context: &Context,
    add: impl Fn(&str, &[String], &mut Lines) + Send + Sync + 'static,
) -> Prepared {
    let texts = match args.get("text").filter(|text| !text.is_null()) {
        _ if args.flag("source") || args.flag("sources") => source_texts(args, context)?,
        Some(text) => Ok(text.items().iter().map(Value::to_string).collect()),
        None => return Err(arguments::missing(args, "text", "there is no text to add").into()),
    };
    let edit = TextEdit::new(args, move |old| {
        let mut lines = Lines::parse(old);
        add(old, texts.as_ref()?, &mut lines);
        Ok(lines.to_string())
    })?;
    Ok(Box::new(edit.creating(true)))
}

/// Whether some whole lines of `file` have the words of `text`, however they are spaced.
fn holds(file: &str, text: &str) -> bool {
    let starts = std::iter::once(0).chain(file.match_indices('\n').map(|(index, _)| index + 1));
    let has_words = !text.trim().is_empty();
    // Blank lines are skipped, or a long run of them would be scanned again from each.
    let mut rests =
        starts.map(|start| &file[start..]).filter(|rest| !has_words || !rest.starts_with('\n'));
    rests.any(|rest| {
        let after = text
            .split_whitespace()
            .try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word));
        after.is_some_and(|after| after.lines().next().is_none_or(|end| end.trim().is_empty()))
    })
}
