//! Writing what was adopted into the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use saltern_engine::{Settings, load_yaml, read_if_present};
use saltern_model::{Code, Diagnostic, Value, YamlStyle};

use super::{Adoption, Patches};
use crate::reconfigure::PILLAR;

const PATCHES: &str = "kubeadm/patches";
const HEADER: &str = "#!yaml\n# `saltern cluster reconfigure` takes this to the cluster. Null removes a key or a flag.\n";

pub(super) fn write(
    project: &Settings,
    mut settings: Value,
    patches: Patches,
    force: bool,
    dry_run: bool,
    adoption: &mut Adoption,
) -> Result<(), Diagnostic> {
    let root = |roots: &[PathBuf]| roots.first().cloned().unwrap_or_default();
    let (pillar, folder) = (root(&project.pillar_root), root(&project.states).join(PATCHES));
    settings.merge(Value::map([("patches", format!("salt://{PATCHES}"))]));
    let text =
        format!("{HEADER}{}\n", YamlStyle::default().dump(&Value::map([(PILLAR, settings)])));

    // A patch that no host has would be applied too.
    let mut wanted: BTreeMap<_, _> =
        patches_in(&folder).into_iter().map(|path| (path, None)).collect();
    wanted.extend(patches.into_iter().map(|(path, text)| (folder.join(path), Some(text))));
    wanted.insert(pillar.join(format!("{PILLAR}.sls")), Some(text));
    for (path, text) in &wanted {
        adoption.files.insert(path.clone(), change(&read_if_present(path)?, text));
    }
    let lost = adoption.files.iter().find(|(_, change)| ["changed", "removed"].contains(change));
    if let Some((path, change)) = lost.filter(|_| !force && !dry_run) {
        let error = Diagnostic::error(
            Code::ProjectExists,
            format!("`{}` would be {change}", path.display()),
        );
        return Err(error.hint("commit what you have, and add --force; --dry-run lists the files"));
    }
    let top = pillar.join("top.sls");
    let before = read_if_present(&top)?;
    match with_our_file(before.as_deref().unwrap_or("base:\n")) {
        Some(after) => {
            adoption.files.insert(top.clone(), change(&before, &Some(after.clone())));
            wanted.insert(top, Some(after));
        }
        None => adoption
            .notes
            .push(format!("make sure that {} assigns `{PILLAR}` to every Node", top.display())),
    }
    let due = wanted
        .iter()
        .filter(|(path, _)| !dry_run && adoption.files.get(*path) != Some(&"unchanged"));
    for (path, text) in due {
        save(path, text.as_deref()).map_err(|error| {
            Diagnostic::error(
                Code::UnwritableFile,
                format!("cannot write `{}`: {error}", path.display()),
            )
            .hint("choose a project that you may write to, with -C DIR")
        })?;
    }
    Ok(())
}

fn change(before: &Option<String>, after: &Option<String>) -> &'static str {
    match (before, after) {
        _ if before == after => "unchanged",
        (None, _) => "created",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn save(path: &Path, text: Option<&str>) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    text.map_or_else(|| fs::remove_file(path), |text| fs::write(path, text))
}

fn patches_in(folder: &Path) -> Vec<PathBuf> {
    let inside =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let all = inside(folder).flat_map(|path| inside(&path).chain([path]));
    all.filter(|path| path.extension().is_some_and(|it| it == "yaml" || it == "json")).collect()
}

/// The top file with a line more, unless it is not plain YAML in the usual style.
fn with_our_file(top: &str) -> Option<String> {
    let for_all = |text: &str| Some(load_yaml(text).ok()?.get("base")?.get("*")?.items().to_vec());
    let mut expected = for_all(top).unwrap_or_default();
    if expected.contains(&PILLAR.into()) {
        return Some(top.into());
    }
    expected.insert(0, PILLAR.into());
    let (mut lines, end): (Vec<_>, _) = (
        top.split_inclusive('\n').map(String::from).collect(),
        if top.contains('\r') { "\r\n" } else { "\n" },
    );
    let find = |keys: &[&str]| {
        lines.iter().position(|it| keys.contains(&it.trim_start_matches('\u{feff}').trim()))
    };
    let (target, base) = (find(&["'*':", "\"*\":"]), find(&["base:"]));
    let at = target.or(base)? + 1;
    let next =
        lines.iter().skip(at).find(|it| !it.trim().is_empty() && !it.trim().starts_with('#'));
    let indent = " ".repeat(next.map_or(2, |it| it.len() - it.trim_start().len()));
    let key = if target.is_some() { String::new() } else { format!("{indent}'*':{end}  ") };
    lines.insert(at, format!("{key}{indent}- {PILLAR}{end}"));
    Some(lines.concat()).filter(|text| for_all(text) == Some(expected))
}

#[cfg(test)]
mod tests {
    use super::with_our_file;

    #[test]
    fn the_top_file_gets_one_line_or_is_left_alone() {
        for (before, after) in [
            ("base:\n", Some("base:\n  '*':\n    - kubeadm\n")),
            (
                "base:\r\n  \"*\":\r\n\r\n  - a\r\n",
                Some("base:\r\n  \"*\":\r\n  - kubeadm\r\n\r\n  - a\r\n"),
            ),
            ("base:\n web: [a]\n", Some("base:\n '*':\n   - kubeadm\n web: [a]\n")),
            ("base: {'*': [kubeadm]}", Some("base: {'*': [kubeadm]}")),
            ("base:\n  '*': [a]\n", None),
            ("base:\n  '*':\n{% for a in b %}\n    - a\n{% endfor %}\n", None),
        ] {
            assert_eq!(with_our_file(before).as_deref(), after, "{before}");
        }
    }
}
