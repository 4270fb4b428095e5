//! From a manifest's states and functions to the same declarations that built-in modules make.

use indexmap::IndexMap;
use saltern_contract::{FunctionSpec, Parameter, Signature, StateSpec};
use saltern_model::{Diagnostic, Value};

use super::folder::Folder;
use super::manifest::{Argument, Member};
use super::{macros, scripts};

type Members = IndexMap<String, Member>;

pub(super) fn states(
    folder: &Folder,
    members: &Members,
    module: &str,
) -> Result<IndexMap<String, StateSpec>, Diagnostic> {
    declare(folder, "states", members, module, |name, member, signature| {
        let key = |key| ["states", name, key];
        match member {
            Member {
                sls: Some(sls),
                observe: None,
                change: None,
                r#macro: None,
                script: None,
                ..
            } => Ok(StateSpec::made_of(signature, folder.template(sls, &key("sls"))?.0)),
            Member {
                sls: None,
                observe: Some(observe),
                change,
                r#macro: None,
                script: None,
                ..
            } => {
                let observe = folder.script(observe, &key("observe"))?;
                let change =
                    change.as_ref().map(|text| folder.script(text, &key("change"))).transpose()?;
                Ok(scripts::state(signature, observe, change))
            }
            _ => {
                let message = format!("the state `{name}` does not say how it works");
                Err(folder.fault(
                    &["states", name],
                    message,
                    "give either `sls`, or `observe` and `change`",
                ))
            }
        }
    })
}

pub(super) fn functions(
    folder: &Folder,
    members: &Members,
    module: &str,
) -> Result<IndexMap<String, FunctionSpec>, Diagnostic> {
    declare(folder, "functions", members, module, |name, member, signature| {
        let key = |key| ["functions", name, key];
        match member {
            Member {
                r#macro: Some(file),
                script: None,
                sls: None,
                observe: None,
                change: None,
                ..
            } => {
                let (path, text) = folder.template(file, &key("macro"))?;
                if !macros::defines(&text, name) {
                    let message = format!("`{file}` has no macro `{name}`");
                    return Err(folder.fault(
                        &key("macro"),
                        message,
                        "name the macro as the function is named",
                    ));
                }
                Ok(macros::function(
                    signature,
                    &path,
                    name,
                    folder.line_of(&key("macro")),
                    folder.load_yaml(),
                ))
            }
            Member {
                r#macro: None,
                script: Some(script),
                sls: None,
                observe: None,
                change: None,
                ..
            } => {
                let script = folder.script(script, &key("script"))?;
                Ok(scripts::function(signature, format!("{module}.{name}"), script))
            }
            _ => {
                let message = format!("the function `{name}` does not say how it works");
                Err(folder.fault(&["functions", name], message, "give either `macro` or `script`"))
            }
        }
    })
}

/// Each member under its name, and again under each old name, where it warns.
fn declare<T>(
    folder: &Folder,
    section: &str,
    members: &Members,
    module: &str,
    build: impl Fn(&str, &Member, Signature) -> Result<T, Diagnostic>,
) -> Result<IndexMap<String, T>, Diagnostic> {
    let mut declared = IndexMap::new();
    for (name, member) in members {
        folder.check_name(name, &[section, name])?;
        let mut signature =
            Signature { deprecated: member.deprecated.clone(), ..Signature::new(&member.about) };
        for (key, argument) in member.args.iter().flatten() {
            signature = signature.with(parameter(folder, [section, name, "args", key], argument)?);
        }
        for old in names(&member.renamed_from).into_iter().filter(|old| !members.contains_key(old))
        {
            let deprecated = Some(format!("it is now `{module}.{name}`"));
            declared
                .insert(old, build(name, member, Signature { deprecated, ..signature.clone() })?);
        }
        declared.insert(name.clone(), build(name, member, signature)?);
    }
    Ok(declared)
}

fn parameter(
    folder: &Folder,
    keys: [&str; 4],
    argument: &Argument,
) -> Result<Parameter, Diagnostic> {
    let [.., name] = keys;
    folder.check_name(name, &keys)?;
    let kind = argument.kind();
    let written =
        folder.as_spelled(&[&keys[..], &["default"]].concat()).unwrap_or(&argument.default);
    let default = Some(written).filter(|value| !value.is_null()).map(|value| {
        let message = format!("the default of `{name}` is not {}", kind.describe());
        kind.coerce(value)
            .ok_or_else(|| folder.fault(&keys, message, "correct the default or the type"))
    });
    Ok(Parameter {
        required: argument.required,
        default: default.transpose()?,
        renamed_from: names(&argument.renamed_from),
        deprecated: argument.deprecated.clone(),
        ..Parameter::new(name, kind, &argument.about)
    })
}

fn names(one_or_many: &Value) -> Vec<String> {
    one_or_many.items().iter().filter_map(Value::scalar_text).collect()
}
