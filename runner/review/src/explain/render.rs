//! `render`: the text of an SLS, a pillar file or a template, after Jinja.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use saltern_engine::{Answer, Answers, Fleet, Host, Preparer, Project, Report, Tree, scan};
use saltern_model::{Code, Diagnostic, Map, Template, Templates, Value, YamlStyle};
use saltern_playbook::{HostTemplates, Recorded, load_yaml, record};
use tokio::task::block_in_place;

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
        let settings = &project.settings;
        let file = [Path::new(name), &settings.folder.join(name)]
            .iter()
            .find_map(|it| it.canonicalize().ok());
        let under = |roots: &[PathBuf]| {
            let file = file.as_ref().filter(|file| file.is_file())?;
            roots.iter().find_map(|root| {
                Some(file.strip_prefix(root.canonicalize().ok()?).ok()?.to_str()?.to_owned())
            })
        };
        let in_states = name.strip_prefix("salt://").map(String::from);
        match (under(&settings.pillar_root), in_states.or_else(|| under(&settings.states))) {
            (Some(path), _) => Self::Pillar(path),
            (_, Some(path)) => match path
                .strip_suffix(".sls")
                .map(|stem| stem.trim_end_matches("/init").replace('/', "."))
            {
                Some(sls) if project.path_of(&sls).as_ref() == Some(&path) => Self::Sls(sls),
                // No name leads to it, so its path has to.
                Some(_) => Self::Sls(format!("salt://{path}")),
                None => Self::Template(path),
            },
            _ => Self::Sls(name.into()),
        }
    }
}

/// Each host's answer is a list, since states may render one template with different contexts.
/// Those states come from `sls`, or else from the top file.
pub async fn render(fleet: &Arc<Fleet>, name: &str, sls: &[String]) -> Report<Answers> {
    let source = Source::named(&fleet.project, name);
    let report = scan(fleet, "rendered", |fleet, host| {
        let (source, sls) = (source.clone(), sls.to_vec());
        async move {
            match source {
                Source::Pillar(path) => pillar_file(&fleet, &host, &path).await,
                Source::Sls(name) => {
                    let preparer = Preparer::new(&fleet, &host).await?;
                    block_in_place(|| state_file(&preparer, &name))
                }
                Source::Template(path) => {
                    let preparer = Preparer::new(&fleet, &host).await?;
                    block_in_place(|| template(&preparer, &path, &sls))
                }
            }
        }
    });
    let error = Diagnostic::error(
        Code::NothingToExplain,
        format!("no targeted host renders `{name}` with Jinja"),
    );
    or_not_found(
        report.await,
        error.hint(
            "add it to the top file; a file whose `#!` line lacks `jinja` is read as it stands",
        ),
    )
}

fn texts(renders: Vec<Recorded>, path: &str) -> Value {
    let own = renders.into_iter().filter(|render| render.path.as_deref() == Some(path));
    Value::list(own.map(|render| render.text).collect::<IndexSet<_>>())
}

async fn pillar_file(fleet: &Arc<Fleet>, host: &Arc<Host>, path: &str) -> Answer {
    // A pillar that does not compile has secrets that nobody knows yet, so it is not shown.
    host.pillar(fleet).await?;
    pillar::files(fleet, host).await?;
    let (project, (view, _)) = (&fleet.project, host.view(fleet, Tree::Pillar).await?);
    let (_, renders) =
        block_in_place(|| record(|| project.pillar.pillar(&view, project.settings.merging())));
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
        _ => project.states.compile(view, &[name.into()], &Map::new()).diagnostics,
    });
    let path = name.strip_prefix("salt://").map(String::from).or_else(|| project.path_of(name));
    let texts = texts(renders, &path.unwrap_or_default());
    // What it requires may well come from another SLS.
    let findings = findings
        .into_iter()
        .filter(|found| !matches!(found.code, Code::UnknownRequisite | Code::UnknownExtend));
    Ok((texts, findings.collect()))
}

fn template(preparer: &Preparer, path: &str, sls: &[String]) -> Answer {
    let project = &preparer.fleet.project;
    let file = project.tree.find(path).map_err(|error| vec![error.into()])?.shown;
    let (rendering, renders) = record(|| Rendering::of(preparer, sls));
    let is_own = |found: &Diagnostic| {
        !sls.is_empty() && found.is_error()
            || found.position.as_ref().is_some_and(|at| at.file == file)
    };
    let (texts, mut findings) = (texts(renders, path), rendering.findings);
    findings.retain(is_own);
    if texts.is_truthy() || !findings.is_empty() {
        return Ok((texts, findings));
    }
    let (renderer, host) = (project.states.renderer().clone(), preparer.view.clone());
    let alone = HostTemplates { renderer, host, sls: String::new() }
        .render(Template::File(path), &Map::new());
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
