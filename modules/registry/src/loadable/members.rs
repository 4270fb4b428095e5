//! From a manifest's states and functions to the same declarations that built-in modules make.

use super::answers::with_helpers;
use indexmap::IndexMap;
use saltern_contract::{FunctionBody, FunctionSpec, Parameter, Signature, StateSpec};
use saltern_model::{Diagnostic, Value};

use super::folder::Folder;
use super::manifest::{Argument, Manifest, Member};
use super::{macros, scripts};

type Members = IndexMap<String, Member>;

pub(super) fn states(
    folder: &Folder,
    manifest: &Manifest,
) -> Result<saltern_model::OrderedMap<String, StateSpec>, Diagnostic> {
    declare(folder, "states", &manifest.states, manifest, |name, member, signature| {
        let key = |key| ["states", name, key];
        let script = |text: &Option<String>, which| {
            text.as_ref().map(|text| folder.script(text, &key(which))).transpose()
        };
        match (member.ways().as_slice(), &member.sls, script(&member.observe, "observe")?) {
            (["sls"], Some(sls), _) => {
                Ok(StateSpec::made_of(signature, folder.template(sls, &key("sls"))?.0))
            }
            (["observe"] | ["observe", "change"], _, Some(observe)) => {
                let observe = with_helpers(manifest.api, observe);
                Ok(scripts::state(signature, observe, script(&member.change, "change")?))
            }
            // Its signature refuses every use.
            (["todo"], ..) => Ok(StateSpec::made_of(signature, String::new())),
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
    manifest: &Manifest,
) -> Result<saltern_model::OrderedMap<String, FunctionSpec>, Diagnostic> {
    declare(folder, "functions", &manifest.functions, manifest, |name, member, signature| {
        let key = |key| ["functions", name, key];
        match (member.ways().as_slice(), member) {
            (["macro"], Member { r#macro: Some(file), .. }) => {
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
            (["script"], Member { script: Some(script), .. }) => {
                let script = with_helpers(manifest.api, folder.script(script, &key("script"))?);
                Ok(scripts::function(signature, format!("{}.{name}", manifest.name), script))
            }
            (["program" | "todo"], Member { program, .. }) if *program != Some(Vec::new()) => {
                let (command, folder) = (program.clone().unwrap_or_default(), folder.on_disk());
                Ok(FunctionSpec::new(signature, FunctionBody::Program { command, folder }))
            }
            _ => {
                let message = format!("the function `{name}` does not say how it works");
                Err(folder.fault(
                    &["functions", name],
                    message,
                    "give one of `macro`, `script` and `program`",
                ))
            }
        }
    })
}

/// Each member under its name, and again under each old name, where it warns.
fn declare<T>(
    folder: &Folder,
    section: &str,
    members: &Option<Members>,
    manifest: &Manifest,
    build: impl Fn(&str, &Member, Signature) -> Result<T, Diagnostic>,
) -> Result<saltern_model::OrderedMap<String, T>, Diagnostic> {
    let mut declared = IndexMap::default();
    let (module, Some(members)) = (&manifest.name, members) else { return Ok(declared) };
    for (name, member) in members {
        if let Some(key) = member.keys_of_api_2().first().filter(|_| manifest.api < 2) {
            return Err(folder.fault(
                &[section, name, key],
                format!("`{key}` needs module API 2"),
                "write `api: 2`",
            ));
        }
        folder.check_name(name, &[section, name])?;
        let mut signature = Signature {
            deprecated: member.deprecated.clone(),
            extra: member.extra_args.clone(),
            todo: member.todo.clone(),
            ..Signature::new(&member.about)
        };
        for (key, argument) in member.args.iter().flatten() {
            if argument.variadic {
                signature.variadic = Some(key.clone());
            }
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
