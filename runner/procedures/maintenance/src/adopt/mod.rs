//! `cluster adopt`: the cluster's configuration and its edits by hand, as pillar and patches.
//!
//! kubeadm is asked three times on each host: what differs from the stored configuration; what still
//! differs once the pillar has what all hosts share; and whether the patches keep that rest.

mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::Fleet;
use saltern_journal::PlannedNode;
use saltern_model::{Diagnostic, Value};
use serde::Serialize;

use crate::hosts::{by_role, field, look_up, patches_folder, refusal, unreachable};

/// In the names of the patches that are made here, and made afresh each time.
const ADOPTED: &str = "_adopted+";
const FOR_KUBELETS: &str = "kubeletconfiguration";

/// By file name.
type Patches = BTreeMap<String, String>;

#[derive(Default, Serialize)]
pub struct Adoption {
    /// Each with `created`, `changed`, `removed` or `unchanged`.
    pub files: IndexMap<PathBuf, &'static str>,
    /// Each edit by hand that is kept, with the Nodes that have it.
    pub adopted: IndexMap<String, Vec<String>>,
    /// Likewise, those that an upgrade would still lose, and what was not looked at.
    pub left: IndexMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

/// Without `force`, no file that exists is changed, but for the pillar's top file.
pub async fn adopt(
    fleet: &Arc<Fleet>,
    force: bool,
    dry_run: bool,
) -> Result<Adoption, Vec<Diagnostic>> {
    let (fleet, matched, _) = by_role(fleet).await?;
    let nodes = &matched.nodes;
    if !nodes.values().any(|node| node.is_control_plane) {
        return Err(refusal("none of the hosts is a control-plane host")
            .hint("check the roster and --target")
            .into());
    }
    let found = ask(&fleet, nodes, vec![Value::Null; nodes.len()]).await?;
    let settings = shared_settings(nodes, &found);
    let with = |patches: &Vec<Patches>| {
        let each = patches.iter().map(|own| {
            let mut settings = settings.clone();
            settings.merge(Value::map([("patches", Value::map(own))]));
            settings
        });
        each.collect()
    };
    let mut patches: Vec<_> = found.iter().map(|it| texts(&field(it, "files"))).collect();
    for (own, node) in patches.iter_mut().zip(nodes.values()) {
        own.retain(|name, _| !name.contains(ADOPTED) && concerns(name, node));
    }
    for (rest, own) in ask(&fleet, nodes, with(&patches)).await?.iter().zip(&mut patches) {
        own.extend(texts(&field(rest, "patches")));
    }
    let after = ask(&fleet, nodes, with(&patches)).await?;

    let mut adoption = Adoption::default();
    for ((node, before), after) in nodes.values().zip(&found).zip(&after) {
        let lines =
            |answer| field(answer, "lost").items().iter().map(Value::to_string).collect::<Vec<_>>();
        // What follows the semicolon is advice.
        let edit = |line: &String| line.split("; ").next().unwrap_or_default().to_owned();
        let mut left = lines(after);
        // A reconfiguration replaces no package, so it has nothing against an edited unit.
        left.extend(lines(before).into_iter().filter(|line| line.contains("/systemd/")));
        for kept in
            lines(before).iter().map(edit).filter(|it| !left.iter().any(|line| edit(line) == *it))
        {
            adoption
                .adopted
                .entry(kept.replace("is about to", "was about to"))
                .or_default()
                .push(node.name.clone());
        }
        for line in left {
            let line = match line.contains(" have image changed ") {
                true => {
                    edit(&line)
                        + "; a patch would pin the version, so set `imageRepository` or `imageTag` in the pillar"
                }
                false => line,
            };
            adoption.left.entry(line).or_default().push(node.name.clone());
        }
    }
    if !matched.left_out.is_empty() {
        adoption.left.insert(
            "not inspected: no host of this run matches that Node".into(),
            matched.left_out.clone(),
        );
    }
    let by_path = laid_out(nodes, &patches);
    adoption.notes = by_path.iter().flat_map(|(path, text)| notes(path, text)).collect();
    files::write(&fleet.project.settings, settings, by_path, force, dry_run, &mut adoption)?;
    Ok(adoption)
}

/// What `kubeadm.edits` says on each host, to that host's settings.
async fn ask(
    fleet: &Arc<Fleet>,
    nodes: &IndexMap<String, PlannedNode>,
    settings: Vec<Value>,
) -> Result<Vec<Value>, Vec<Diagnostic>> {
    let questions = nodes.iter().zip(settings).filter_map(|((id, node), settings)| {
        let arguments = [
            ("node", (&node.name).into()),
            ("patches", patches_folder(fleet)),
            ("settings", settings),
        ];
        Some((fleet.hosts.get(id)?.clone(), Value::map(arguments)))
    });
    let questions: Vec<_> = questions.collect();
    let answers = fleet.each(questions.clone(), |fleet, (host, arguments)| async move {
        let asking = async { Ok(look_up(&fleet, &host, "kubeadm.edits", arguments).await) };
        let answer = fleet.unless_stopped(asking).await;
        host.link.rest().await;
        answer
    });
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    for ((host, _), answer) in questions.iter().zip(answers.await) {
        match answer.unwrap_or_else(|it| Err(it.describe())) {
            Ok(answer) => found.push(answer),
            Err(cause) => errors.push(unreachable(host, &cause)),
        }
    }
    if errors.is_empty() { Ok(found) } else { Err(errors) }
}

/// What is stored, with the edits that every host has, and the names that any certificate has.
fn shared_settings(nodes: &IndexMap<String, PlannedNode>, found: &[Value]) -> Value {
    let in_control_plane =
        || found.iter().zip(nodes.values()).filter(|(_, it)| it.is_control_plane).map(|(it, _)| it);
    let mut settings = found.first().map(|it| field(it, "stored")).unwrap_or_default();
    let flags = in_control_plane().map(|it| field(it, "extra_args")).reduce(|a, b| common(&a, &b));
    let kubelet = found.iter().map(|it| field(it, "kubelet")).reduce(|a, b| common(&a, &b));
    for (key, shared) in [("extra_args", flags), ("kubelet", kubelet)] {
        let shared = shared.map(|it| common(&it, &it)).filter(Value::is_truthy);
        settings.merge(Value::map(shared.map(|it| (key, it))));
    }
    for (key, names) in in_control_plane().filter_map(|it| it.get("names")?.as_map()).flatten() {
        let path = format!("config.{key}");
        let mut all =
            settings.traverse(&path, ".").map(|it| it.items().to_vec()).unwrap_or_default();
        let new: Vec<_> =
            names.items().iter().filter(|name| !all.contains(name)).cloned().collect();
        all.extend(new);
        settings.merge(
            path.rsplit('.').fold(Value::list(all), |inner, key| Value::map([(key, inner)])),
        );
    }
    settings
}

/// What two maps have alike, less the empty maps.
fn common(one: &Value, other: &Value) -> Value {
    let alike = one.as_map().into_iter().flatten().filter_map(|(key, value)| {
        let others = other.as_map()?.get(key)?;
        let shared = match value.as_map() {
            Some(_) => Some(common(value, others)).filter(Value::is_truthy),
            None => (value == others).then(|| value.clone()),
        };
        Some((key.clone(), shared?))
    });
    Value::map(alike)
}

fn texts(files: &Value) -> Patches {
    files
        .as_map()
        .into_iter()
        .flatten()
        .map(|(name, text)| (name.to_string(), text.to_string()))
        .collect()
}

fn concerns(patch: &str, node: &PlannedNode) -> bool {
    node.is_control_plane || patch.starts_with(FOR_KUBELETS)
}

/// A patch that some Node lacks, or has otherwise, goes in a folder for each Node that has it.
fn laid_out(nodes: &IndexMap<String, PlannedNode>, patches: &[Patches]) -> Patches {
    let (each, mut by_path) = (|| nodes.values().zip(patches), Patches::new());
    for (node, own) in each() {
        for (name, text) in own {
            let is_shared = by_path.contains_key(name)
                || each().all(|(other, its)| !concerns(name, other) || its.get(name) == Some(text));
            by_path.insert(
                if is_shared { name.clone() } else { format!("{}/{name}", node.name) },
                text.clone(),
            );
        }
    }
    by_path
}

fn notes(path: &str, text: &str) -> impl Iterator<Item = String> {
    let all = [
        (
            "op: remove",
            "removes a flag by its index, so kubeadm rejects it once the flags before that one change; give the flag a value instead",
        ),
        (
            " env:",
            "holds the values of environment variables; see whether one is a secret before you commit it",
        ),
    ];
    let found =
        all.into_iter().filter(move |(mark, _)| path.contains(ADOPTED) && text.contains(mark));
    found.map(move |(_, note)| format!("the patch {path} {note}"))
}
