//! Functions that look at the state tree. None reads any other file of the runner.

use std::collections::BTreeSet;

use minijinja::Value;
use saltern_model::{Code, Diagnostic, FileTree, SourceError, Within, clean_path};
use std::sync::Arc;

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
        with_prefix(named_tree(step, args)?.list(""), args)
    }),
    builtin("cp.list_master_dirs(saltenv=None, prefix='')", "Every folder.", |step, args| {
        let files = named_tree(step, args)?.list("");
        let folders =
            files.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        with_prefix(folders.map(String::from).collect::<BTreeSet<_>>(), args)
    }),
    builtin("cp.list_states(saltenv=None)", "Every SLS name.", |step, args| {
        let files = named_tree(step, args)?.list("");
        let names = files.iter().filter_map(|path| path.strip_suffix(".sls"));
        let names = names.map(|name| name.strip_suffix("/init").unwrap_or(name).replace('/', "."));
        Ok(values::list(names.collect::<BTreeSet<_>>()))
    }),
    builtin(
        "cp.get_file_str(path, saltenv=None)",
        "The text of a `salt://` file, or `False`.",
        |step, args| {
            Ok(text_of(&*named_tree(step, args)?, &path_in_tree(args.get("path"))?)?
                .unwrap_or(false.into()))
        },
    ),
    builtin(
        "slsutil.file_exists|slsutil.dir_exists|slsutil.path_exists(path, saltenv=None)",
        "Whether the state tree has it.",
        |step, args| {
            let (path, tree) = (args.text("path")?, named_tree(step, args)?);
            let is_file = args.called() != "slsutil.dir_exists" && tree.find(&path).is_ok();
            let is_folder = || !path.is_empty() && !tree.list(&path).is_empty();
            Ok((is_file || (args.called() != "slsutil.file_exists" && is_folder())).into())
        },
    ),
    builtin(
        "slsutil.findup(startpath, filenames, saltenv=None)",
        "The nearest file of this name, in a folder or above it.",
        find_upwards,
    ),
    builtin(
        "defaults.get(key, default='')",
        "For `formula:a:b`, that value of the formula's `defaults.yaml` or `defaults.json`.",
        formula_default,
    ),
];

fn named_tree(step: &Step, args: &Args) -> Outcome<Arc<dyn FileTree>> {
    tree_of(step, args.optional_text("saltenv")?.as_deref())
}

/// That of the file which is being rendered, unless another environment is named.
pub fn tree_of(step: &Step, saltenv: Option<&str>) -> Outcome<Arc<dyn FileTree>> {
    crate::jinja::reuse::reads::note_unrepeatable();
    let view = &step.session.host.view;
    let Some(name) = saltenv.filter(|name| *name != view.saltenv) else {
        return Ok(view.states.clone());
    };
    let tree = Within(name.into(), view.states.clone());
    match tree.find("top.sls") {
        Err(unknown @ SourceError::NoEnvironment(_)) => Err(Diagnostic::from(unknown).into()),
        _ => Ok(Arc::new(tree)),
    }
}

pub fn path_in_tree(url: &Value) -> Outcome<String> {
    let url = url.text()?;
    let Some(path) = saltern_model::salt_path(&url) else {
        let error =
            Diagnostic::error(Code::OutsideRoot, format!("`{url}` is not in the state tree"));
        let hint = "write `salt://PATH`; a host's own file is read with `salt['file.read']`";
        return Err(error.hint(hint).into());
    };
    Ok(path)
}

fn text_of(tree: &dyn FileTree, path: &str) -> Outcome<Option<Value>> {
    if matches!(tree.find(path), Err(SourceError::Missing(_))) {
        return Ok(None);
    }
    Ok(Some(read_text(tree, path)?.0.into()))
}

fn with_prefix(paths: impl IntoIterator<Item = String>, args: &Args) -> Outcome {
    let prefix = args.text("prefix")?;
    Ok(values::list(paths.into_iter().filter(|path| path.starts_with(prefix.trim_matches('/')))))
}

fn find_upwards(step: &mut Step, args: &Args) -> Outcome {
    let start = clean_path(&args.optional_text("startpath")?.unwrap_or_default());
    let (start, names) = (start.map_err(Diagnostic::from)?, args.get("filenames"));
    let names = names.list().map_or_else(|| vec![names.clone()], |names| names.snapshot());
    let tree = named_tree(step, args)?;
    for folder in std::iter::successors(Some(&*start), |it| (!it.is_empty()).then(|| folder_of(it)))
    {
        for name in &names {
            let path =
                clean_path(&format!("{folder}/{}", name.text()?)).map_err(Diagnostic::from)?;
            if tree.find(&path).is_ok() || !tree.list(&path).is_empty() {
                return Ok(path.into());
            }
        }
    }
    Err(Fault::invalid(format!("no such file is in `{start}` or above it")))
}

fn formula_default(step: &mut Step, args: &Args) -> Outcome {
    let key = args.text("key")?;
    let (formula, path) = key.split_once(':').unwrap_or((&key, ""));
    let tree = tree_of(step, None)?;
    let file = |ending| text_of(&*tree, &format!("{formula}/defaults.{ending}"));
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
