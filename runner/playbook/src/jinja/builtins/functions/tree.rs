//! Functions that look at the state tree. None reads any other file of the runner.

use std::collections::BTreeSet;

use minijinja::Value;
use saltern_model::{Code, Diagnostic, FileTree, SourceError, clean_path};

use crate::jinja::builtins::filters::{load_json, load_yaml};
use crate::jinja::builtins::nested::traverse;
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::runtime::folder_of;
use crate::jinja::session::Step;
use crate::jinja::sources::read_text;
use crate::jinja::values::{self, Flavor, Python};

pub const FUNCTIONS: &[Builtin] = &[
    builtin("cp.list_master(saltenv=None, prefix='')", "Every file of the tree.", |step, args| {
        with_prefix(tree(step).list(""), args)
    }),
    builtin("cp.list_master_dirs(saltenv=None, prefix='')", "Every folder.", |step, args| {
        let files = tree(step).list("");
        let folders =
            files.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        with_prefix(folders.map(String::from).collect::<BTreeSet<_>>(), args)
    }),
    builtin("cp.list_states(saltenv=None)", "Every SLS name.", |step, _| {
        let files = tree(step).list("");
        let names = files.iter().filter_map(|path| path.strip_suffix(".sls"));
        let names = names.map(|name| name.strip_suffix("/init").unwrap_or(name).replace('/', "."));
        Ok(values::list(names.collect::<BTreeSet<_>>()))
    }),
    builtin(
        "cp.get_file_str(path, saltenv=None)",
        "The text of a `salt://` file, or `False`.",
        |step, args| Ok(text_of(step, &path_in_tree(args.get("path"))?)?.unwrap_or(false.into())),
    ),
    builtin(
        "slsutil.file_exists|slsutil.dir_exists|slsutil.path_exists(path, saltenv='base')",
        "Whether the state tree has it.",
        |step, args| {
            let path = args.text("path")?;
            let is_file = args.called() != "slsutil.dir_exists" && tree(step).find(&path).is_ok();
            let is_folder = || !path.is_empty() && !tree(step).list(&path).is_empty();
            Ok((is_file || (args.called() != "slsutil.file_exists" && is_folder())).into())
        },
    ),
    builtin(
        "slsutil.findup(startpath, filenames, saltenv='base')",
        "The nearest file of this name, in a folder or above it.",
        find_upwards,
    ),
    builtin(
        "defaults.get(key, default='')",
        "For `formula:a:b`, that value of the formula's `defaults.yaml` or `defaults.json`.",
        formula_default,
    ),
];

fn tree<'a>(step: &'a Step) -> &'a dyn FileTree {
    &*step.session.host.view.states
}

pub fn path_in_tree(url: &Value) -> Outcome<String> {
    let url = url.text()?;
    let Some(path) = url.strip_prefix("salt://") else {
        let error =
            Diagnostic::error(Code::OutsideRoot, format!("`{url}` is not in the state tree"));
        let hint = "write `salt://PATH`; a host's own file is read with `salt['file.read']`";
        return Err(error.hint(hint).into());
    };
    Ok(path.split_once("?saltenv=").map_or(path, |(path, _)| path).into())
}

fn text_of(step: &Step, path: &str) -> Outcome<Option<Value>> {
    if matches!(tree(step).find(path), Err(SourceError::Missing(_))) {
        return Ok(None);
    }
    Ok(Some(read_text(tree(step), path)?.0.into()))
}

fn with_prefix(paths: impl IntoIterator<Item = String>, args: &Args) -> Outcome {
    let prefix = args.text("prefix")?;
    Ok(values::list(paths.into_iter().filter(|path| path.starts_with(prefix.trim_matches('/')))))
}

fn find_upwards(step: &mut Step, args: &Args) -> Outcome {
    let start = clean_path(&args.optional_text("startpath")?.unwrap_or_default());
    let (start, names) = (start.map_err(Diagnostic::from)?, args.get("filenames"));
    let names = names.list().map_or_else(|| vec![names.clone()], |names| names.snapshot());
    for folder in std::iter::successors(Some(&*start), |it| (!it.is_empty()).then(|| folder_of(it)))
    {
        for name in &names {
            let path =
                clean_path(&format!("{folder}/{}", name.text()?)).map_err(Diagnostic::from)?;
            if tree(step).find(&path).is_ok() || !tree(step).list(&path).is_empty() {
                return Ok(path.into());
            }
        }
    }
    Err(Fault::invalid(format!("no such file is in `{start}` or above it")))
}

fn formula_default(step: &mut Step, args: &Args) -> Outcome {
    let key = args.text("key")?;
    let (formula, path) = key.split_once(':').unwrap_or((&key, ""));
    let file = |ending| text_of(step, &format!("{formula}/defaults.{ending}"));
    let defaults = match (file("yaml")?, file("json")?) {
        (Some(text), _) => load_yaml(step, &text, Flavor::Plain)?,
        (_, Some(text)) => load_json(step, &text)?,
        _ => values::none(),
    };
    if path.is_empty() {
        return Ok(defaults);
    }
    Ok(traverse(&defaults, &path.into(), ":")?.unwrap_or_else(|| args.get("default").clone()))
}
