//! `file.append` and `file.prepend`

use memchr::memmem;
use saltern_contract::files::{Source, decode};
use saltern_contract::{Args, Context, Kind, Prepared, Signature, StateSpec};
use saltern_model::{Diagnostic, Value};

use super::TextEdit;
use super::lines::newline_of;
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
        prepare(args, context, move |old, texts| {
            let is_there =
                |text: &str| if is_exact { old.contains(text) } else { holds(old, text) };
            let missing = texts.iter().filter(|text| !is_there(text));
            let newline = newline_of(old);
            let new: String =
                missing.flat_map(|text| text.lines()).flat_map(|line| [line, newline]).collect();
            let is_open = !new.is_empty() && !old.is_empty() && !old.ends_with('\n');
            [old, if is_open { newline } else { "" }, &new].concat()
        })
    })
}

pub fn prepend() -> StateSpec {
    let signature = signature("Adds text at the start of a file, which is made if it is missing.")
        .flag("header", false, "Count the text as present only if the file starts with it.");
    StateSpec::new(signature, |args, context| {
        let is_header = args.flag("header");
        prepare(args, context, move |old, texts| {
            let missing = texts.iter().filter(|text| is_header || !holds(old, text));
            let new: Vec<_> = missing.flat_map(|text| text.lines()).collect();
            let is_there = old.lines().take(new.len()).eq(new.iter().copied());
            let new =
                new.into_iter().filter(|_| !is_there).flat_map(|line| [line, newline_of(old)]);
            new.chain([old]).collect()
        })
    })
}

fn prepare(
    args: &Args,
    context: &Context,
    add: impl Fn(&str, &[String]) -> String + Send + Sync + 'static,
) -> Prepared {
    let texts = match args.get("text").filter(|text| !text.is_null()) {
        _ if args.flag("source") || args.flag("sources") => source_texts(args, context)?,
        Some(text) => Ok(text.items().iter().map(Value::to_string).collect()),
        None => return Err(arguments::missing(args, "text", "there is no text to add").into()),
    };
    let edit = TextEdit::new(args, move |old| Ok(add(old, texts.as_ref()?)))?;
    Ok(Box::new(edit.creating(true)))
}

/// Whether some whole lines of `file` have the words of `text`, however they are spaced.
fn holds(file: &str, text: &str) -> bool {
    let Some(first) = text.split_whitespace().next() else {
        return file.is_empty()
            || file.ends_with('\n')
            || file.lines().any(|it| it.trim().is_empty());
    };
    // Its longest word is the quickest way to learn that it is missing.
    let longest = text.split_whitespace().max_by_key(|word| word.len()).unwrap_or(first);
    let starts = memmem::find(file.as_bytes(), longest.as_bytes())
        .map(|_| memmem::find_iter(file.as_bytes(), first));
    starts.into_iter().flatten().any(|start| {
        let (before, rest) = file.split_at(start);
        let before = before.trim_end_matches(|it: char| it != '\n' && it.is_whitespace());
        let mut words = text.split_whitespace();
        (before.is_empty() || before.ends_with('\n'))
            && words
                .try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word))
                .is_some_and(|after| after.lines().next().is_none_or(|end| end.trim().is_empty()))
    })
}
