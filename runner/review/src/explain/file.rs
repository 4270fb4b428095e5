//! `why file`: the states that write a file on a host, and where one of its lines comes from.

use std::path::Path;

use saltern_engine::{Answer, PreparedState, Preparer};
use saltern_model::{Code, CompiledState, Diagnostic, MASK, Position, Value};
use saltern_playbook::Recorded;
use similar::{DiffTag, TextDiff};
use tokio::task::block_in_place;

use super::Rendered;

use crate::rendering::Rendering;
use crate::secrecy::has_a_key;

pub(super) async fn explain(rendered: Rendered, path: &str, line: Option<usize>) -> Answer {
    let (path, mut warnings) = (Path::new(path), rendered.warnings());
    let states = rendered.rendering.in_order();
    let writers = states.iter().filter(|(state, prepared)| writes(state, prepared, path));
    let writers: Vec<_> = writers.map(|(state, _)| *state).collect();
    if writers.is_empty() {
        return Ok((Value::Null, warnings));
    }
    let mut answer = Value::map([(
        "written_by",
        Value::list(writers.iter().map(|it| rendered.declaration(it))),
    )]);
    let Some(number) = line else { return Ok((answer, warnings)) };
    let unknown = |why: String| {
        Diagnostic::warning(Code::NotChecked, format!("line {number} cannot be traced: {why}"))
            .hint("`saltern why state ID` lists what each of these states reads")
    };
    let Some((state, text)) = contents(&rendered.rendering, path) else {
        warnings.push(unknown("no state gives the whole text of the file".into()));
        return Ok((answer, warnings));
    };
    let index = number.saturating_sub(1);
    let Some(own) = text.lines().nth(index) else {
        warnings.push(unknown(format!("`{}` writes {} lines", state.id, text.lines().count())));
        return Ok((answer, warnings));
    };
    if writers.len() > 1 {
        let message = format!(
            "lines are counted as `{}` writes them, without the other states' edits",
            state.id
        );
        warnings.push(
            Diagnostic::warning(Code::NotChecked, message)
                .hint("compare `text` with the line on the host"),
        );
    }
    let is_off = |key: &str| state.args.get(key).is_some_and(|it| !it.value.is_truthy());
    let is_hidden = is_off("show_changes") || is_off("show_diff") || has_a_key(&text);
    let renders = block_in_place(|| rendered.renders_of(state));
    let mut line = Value::map([
        ("number", Value::from(u32::try_from(number).unwrap_or(u32::MAX))),
        ("text", if is_hidden { MASK } else { own }.into()),
        (
            "written_at",
            source_line(&rendered, (state, &renders), path, &text, index).to_string().into(),
        ),
    ]);
    let is_same =
        |_: &Preparer, other: &Rendering| Some(keeps_line(&text, &contents(other, path)?.1, index));
    line.merge(rendered.inputs(state, &renders, is_same).await);
    answer.merge(Value::map([("line", line)]));
    Ok((answer, warnings))
}

/// Of several steps, all are listed, and the last to write the line explains it.
pub(super) fn joined(answers: Vec<Value>) -> Value {
    let writers = answers.iter().filter_map(|it| it.get("written_by").cloned()).collect();
    let line = answers.iter().rev().find_map(|it| it.get("line")).map(|it| ("line", it.clone()));
    match answers.is_empty() {
        true => Value::Null,
        false => Value::map([("written_by", super::concatenated(writers))].into_iter().chain(line)),
    }
}

fn writes(state: &CompiledState, prepared: &PreparedState, path: &Path) -> bool {
    let name = state.name.value.to_string();
    let is_it = |thing: &str| Path::new(thing.strip_prefix("file ").unwrap_or(thing)) == path;
    !prepared.is_command && is_it(&name)
        || prepared.own_state().is_some_and(|own| {
            own.claims().iter().chain(&own.edits()).any(|claim| is_it(&claim.thing))
                || own.contents().iter().any(|content| is_it(&format!("{name}{}", content.name)))
        })
}

/// From the last state that gives all of the file.
fn contents<'a>(rendering: &'a Rendering, path: &Path) -> Option<(&'a CompiledState, String)> {
    rendering.in_order().into_iter().rev().find_map(|(state, prepared)| {
        let (name, all) = (state.name.value.to_string(), prepared.own_state()?.contents());
        let content = all.iter().find(|it| Path::new(&format!("{name}{}", it.name)) == path)?;
        Some((state, String::from_utf8(content.text.as_deref()?.into()).ok()?))
    })
}

fn keeps_line(old: &str, new: &str, index: usize) -> bool {
    let diff = TextDiff::from_lines(old, new);
    diff.ops().iter().any(|op| op.tag() == DiffTag::Equal && op.old_range().contains(&index))
}

/// In its template, its source file or the SLS, or else the argument that gives the contents.
fn source_line(
    rendered: &Rendered,
    (state, renders): (&CompiledState, &[Recorded]),
    file: &Path,
    text: &str,
    index: usize,
) -> Position {
    // Two files of a folder may have one text.
    let within = file.strip_prefix(state.name.value.to_string()).unwrap_or(Path::new(""));
    let fits = |source: &str| Path::new(source).ends_with(within);
    let template = renders
        .iter()
        .rfind(|it| it.text.trim_end() == text.trim_end() && it.path.as_deref().is_none_or(fits));
    let in_template =
        template.filter(|it| it.path.is_some()).and_then(|it| it.lines.get(index).cloned());
    let in_source = || {
        let tree = &rendered.preparer.fleet.project.tree;
        let sources = state.args.get("source")?.value.items().iter();
        let named = sources.filter_map(|source| source.as_str()?.strip_prefix("salt://"));
        let mut paths = named.flat_map(|path| [path.to_owned()].into_iter().chain(tree.list(path)));
        let is_it = |path: &String| {
            fits(path)
                && tree.find(path).is_ok_and(|it| it.size == text.len() as u64)
                && tree.read(path).is_ok_and(|it| *it == *text.as_bytes())
        };
        Some(Position::new(
            tree.find(&paths.find(is_it)?).ok()?.shown,
            u32::try_from(index + 1).ok()?,
        ))
    };
    let keys =
        ["contents", "contents_pillar", "contents_grains", "dataset", "dataset_pillar", "source"];
    let argument =
        keys.iter().find_map(|key| state.args.get(*key)).map_or(&state.position, |it| &it.position);
    let in_sls = || {
        let (sls, wanted) = (rendered.sls_of(state)?, text.lines().nth(index)?.trim());
        let earlier = text.lines().take(index).filter(|line| line.trim() == wanted).count();
        let lines = sls.text.lines().zip(&sls.lines).skip_while(|(_, at)| *at != argument);
        let mut alike = lines.filter(|(line, _)| line.trim() == wanted);
        state.args.contains_key("contents").then(|| alike.nth(earlier))?.map(|(_, at)| at.clone())
    };
    in_template.or_else(in_source).or_else(in_sls).unwrap_or_else(|| argument.clone())
}
