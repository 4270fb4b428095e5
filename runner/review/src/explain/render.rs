//! `render`: the text of an SLS, a pillar file or a template, after Jinja.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use saltern_engine::{Answer, Answers, Fleet, Host, Preparer, Project, RUNNER, Report, Tree};
use saltern_model::{Code, Diagnostic, Map, Template, Templates, Value, YamlStyle};
use saltern_orchestrator::Procedures;
use saltern_playbook::{HostTemplates, Recorded, load_yaml, record, sls_name};
use tokio::task::block_in_place;

use super::scope::{Part, ask_each_part, concatenated};
use super::{or_not_found, pillar};
use crate::rendering::Rendering;

/// With its path in its tree, or the name of an SLS.
#[derive(Clone)]
enum Source {
    Sls(String),
    Template(String),
    Pillar(String),
}

impl Source {
    fn named(project: &Project, name: &str) -> Self {
        let files = [Path::new(name), &project.settings.folder.join(name)].map(Path::canonicalize);
        let file = files.into_iter().flatten().find(|file| file.is_file());
        let in_states = name.strip_prefix("salt://").map(|path| (Tree::States, path.into()));
        match in_states.or_else(|| project.place_of(&file?)) {
            Some((Tree::Pillar, path)) => Self::Pillar(path),
            Some((_, path)) if path.ends_with(".sls") => {
                let leads_here = |sls: &String| project.path_of(sls).as_ref() == Some(&path);
                Self::Sls(sls_name(&path).filter(leads_here).unwrap_or(format!("salt://{path}")))
            }
            Some((_, path)) => Self::Template(path),
            None => Self::Sls(name.into()),
        }
    }
}

/// Each host's answer is a list, since states may render one template with different contexts.
/// Those states come from `sls`, or else from the top file.
pub async fn render(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    name: &str,
    sls: &[String],
) -> Report<Answers> {
    let asked = name.to_owned();
    let ask = move |part: Part| {
        let source = Source::named(&part.preparer.fleet.project, &asked);
        let is_in_run = part.step.is_some() || part.preparer.host.id == RUNNER;
        async move {
            let Part { preparer, sls, .. } = &part;
            match source {
                Source::Pillar(path) => pillar_file(&preparer.fleet, &preparer.host, &path).await,
                Source::Sls(name) if is_in_run => {
                    let path = preparer.fleet.project.path_of(&name).unwrap_or_default();
                    block_in_place(|| Ok(in_playbook(preparer, &path, sls)))
                }
                Source::Template(path) if is_in_run => {
                    block_in_place(|| Ok(in_playbook(preparer, &path, sls)))
                }
                Source::Sls(name) => block_in_place(|| state_file(preparer, &name)),
                Source::Template(path) => block_in_place(|| template(preparer, &path, sls)),
            }
        }
    };
    let report = ask_each_part(fleet, (procedures, sls), "rendered", ask, concatenated);
    let error = Diagnostic::error(
        Code::NothingToExplain,
        format!("no targeted host renders `{name}` with Jinja"),
    );
    or_not_found(
        report.await,
        error.hint(
            "add it to the top file, or name its orchestration with --sls; a file whose `#!` line lacks `jinja` is not rendered",
        ),
    )
}

fn texts(renders: Vec<Recorded>, path: &str) -> Value {
    let own = renders.into_iter().filter(|render| render.path.as_deref() == Some(path));
    Value::list(own.map(|render| render.text).collect::<IndexSet<_>>())
}

async fn pillar_file(fleet: &Arc<Fleet>, host: &Arc<Host>, path: &str) -> Answer {
    let (project, (_, renders)) = (&fleet.project, pillar::files(fleet, host).await?);
    let (texts, mut warnings) = (texts(renders, path), Vec::new());
    let safe = |text: &Value| {
        let data = load_yaml(&text.to_string()).unwrap_or_default();
        if !data.is_null() && spells_out_secrets(&text.to_string(), &data, fleet) {
            return text.clone();
        }
        if data.is_truthy() {
            let message = "a secret in this file is folded or escaped, so its data is shown in place of its text";
            warnings.push(
                Diagnostic::warning(Code::NotChecked, message)
                    .hint("write the secret on one line, or after `|`"),
            );
        }
        let style = YamlStyle {
            flow: Some(false),
            unicode: true,
            sort_keys: false,
            ..YamlStyle::default()
        };
        (style.dump(&project.secrets.mask_value(&data)) + "\n").into()
    };
    Ok((Value::list(texts.items().iter().map(safe)), warnings))
}

/// Masking finds a secret only where the text has it as the parser gave it.
fn spells_out_secrets(text: &str, data: &Value, fleet: &Fleet) -> bool {
    match data {
        Value::Map(map) => map.values().all(|it| spells_out_secrets(text, it, fleet)),
        Value::List(items) => items.iter().all(|it| spells_out_secrets(text, it, fleet)),
        Value::Text(own) => {
            fleet.mask(own) == *own || own.lines().all(|line| text.contains(line.trim()))
        }
        _ => true,
    }
}

/// The text comes with its errors, since it is what explains a YAML error.
fn state_file(preparer: &Preparer, name: &str) -> Answer {
    let (project, view) = (&preparer.fleet.project, &preparer.view);
    let (findings, renders) = record(|| match name {
        "top" => project.states.top(view).err().unwrap_or_default(),
        _ => project.states.compile(view, &[name.into()], &Map::default()).diagnostics,
    });
    let texts = texts(renders, &project.path_of(name).unwrap_or_default());
    // What it requires may well come from another SLS.
    let findings = findings
        .into_iter()
        .filter(|found| !matches!(found.code, Code::UnknownRequisite | Code::UnknownExtend));
    Ok((texts, findings.collect()))
}

/// What the playbook `sls` makes of a file.
fn in_playbook(preparer: &Preparer, path: &str, sls: &[String]) -> (Value, Vec<Diagnostic>) {
    let file = preparer.fleet.project.tree.find(path).ok().map(|it| it.shown);
    let (rendering, renders) = record(|| Rendering::of(preparer, sls));
    let is_own = |found: &Diagnostic| {
        !sls.is_empty() && found.is_error()
            || found.position.as_ref().is_some_and(|at| Some(&at.file) == file.as_ref())
    };
    (texts(renders, path), rendering.findings.into_iter().filter(is_own).collect())
}

fn template(preparer: &Preparer, path: &str, sls: &[String]) -> Answer {
    let project = &preparer.fleet.project;
    project.tree.find(path).map_err(|error| vec![error.into()])?;
    let (texts, findings) = in_playbook(preparer, path, sls);
    if texts.is_truthy() || !findings.is_empty() {
        return Ok((texts, findings));
    }
    let (renderer, host) = (project.states.renderer(), &preparer.view);
    let alone =
        HostTemplates { renderer, host, sls: "" }.render(Template::File(path), &Map::default());
    let warning = Diagnostic::warning(
        Code::NotChecked,
        "no state of this host renders the template, so it has no `context`",
    )
    .hint("name the SLS that uses it with --sls");
    Ok(match alone {
        Ok(text) => (Value::list([text]), warning.into()),
        Err(error) => (Value::Null, vec![warning, error]),
    })
}
