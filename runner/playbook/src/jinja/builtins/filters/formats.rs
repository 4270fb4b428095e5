//! Filters that read and write YAML and JSON.

use indexmap::IndexMap;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use saltern_model::{Code, Diagnostic, JsonStyle, YamlStyle, double_quoted};

use crate::jinja::Data;
use crate::jinja::builtins::{Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::runtime::Module;
use crate::jinja::session::Step;
use crate::jinja::values::{self, Flavor, KeyOrder, Python, export, export_sorted, import_shared};
use crate::yaml::{self, YamlError};

const MAX_INDENT: i128 = 16;

pub const FILTERS: &[Builtin] = &[
    builtin("json(value, sort_keys=True, indent=None)", "As JSON.", |_, args| {
        let options = ["sort_keys", "indent"].map(|name| (name.into(), args.get(name).clone()));
        Ok(dump_json(args.get("value"), &options.into(), false)?.into())
    }),
    builtin("tojson(val, indent=None, **options)", "As JSON that is safe in HTML.", |_, args| {
        let mut options = args.named.clone();
        options.insert("indent".into(), args.get("indent").clone());
        let text = dump_json(args.get("val"), &options, true)?;
        let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
        Ok("<>&'".chars().fold(text, escape).into())
    }),
    builtin(
        "yaml(value, flow_style=True)",
        "As YAML; with `False`, on several lines.",
        |_, args| as_yaml(args.get("value"), args.get("flow_style")),
    ),
    builtin(
        "dict_to_sls_yaml_params(value, flow_style=False)",
        "A map as the arguments of a state.",
        |_, args| {
            let arguments = values::try_list(args.dict("value")?.pairs(), |it| values::dict([it]))?;
            as_yaml(&arguments, args.get("flow_style"))
        },
    ),
    builtin("yaml_dquote(text)", "In YAML's double quotes.", |_, args| {
        Ok(double_quoted(&args.text("text")?, false).into())
    }),
    builtin("yaml_squote(text)", "In YAML's single quotes.", |_, args| {
        let lines = args.text("text")?.replace('\'', "''");
        // One line break alone would be read as a space.
        let mut quoted = String::from("'");
        for character in lines.chars() {
            let starts_breaks = character == '\n' && !quoted.ends_with('\n');
            quoted.extend(starts_breaks.then_some('\n').into_iter().chain([character]));
        }
        Ok((quoted + "'").into())
    }),
    builtin("yaml_encode(data)", "A scalar as YAML that reads back the same.", |_, args| {
        match export(args.get("data"))? {
            Data::Text(text) => Ok(double_quoted(&text, false).into()),
            Data::List(_) | Data::Map(_) => Err(args.get("data").is_not("a scalar")),
            scalar => Ok(spelled().dump(&scalar).into()),
        }
    }),
    builtin("python|pprint(value)", "As Python writes it, on one line.", |_, args| {
        Ok(export_sorted(args.get("value"), KeyOrder::Sorted)?.repr().into())
    }),
    builtin("load_yaml(value)", "The data in YAML text.", |step, args| {
        load_yaml(step, args.get("value"), Flavor::Plain)
    }),
    builtin("load_json(value)", "The data in JSON text.", |step, args| {
        load_json(step, args.get("value"))
    }),
    builtin("load_text(value)", "As text.", |_, args| Ok(args.text("value")?.into())),
];

fn as_yaml(value: &Value, flow_style: &Value) -> Outcome {
    let options =
        [("default_flow_style".into(), flow_style.clone()), ("allow_unicode".into(), true.into())]
            .into();
    Ok(dump_yaml(value, &options, KeyOrder::SortedUnlessOrdered)?.into())
}

/// Formulas pass their settings through YAML text, which must not turn `1.30` into `1.3`.
fn spelled() -> YamlStyle {
    YamlStyle { keep_spelling: true, ..YamlStyle::default() }
}

fn unsupported(option: &str) -> Fault {
    Fault::invalid(format!("the option `{option}` is not supported"))
}

fn indentation(value: &Value) -> Outcome<Option<usize>> {
    let width = (!value.is_none()).then(|| value.expect_int()).transpose()?;
    Ok(width.map(|width| width.clamp(0, MAX_INDENT) as usize))
}

/// With the options of Python's `json.dumps`.
pub fn dump_json(value: &Value, options: &IndexMap<String, Value>, ascii: bool) -> Outcome<String> {
    let mut style = JsonStyle { ascii, ..JsonStyle::default() };
    for (name, option) in options {
        match name.as_str() {
            "indent" => style.indent = indentation(option)?,
            "sort_keys" => style.sort_keys = option.truth()?,
            "ensure_ascii" => style.ascii = option.truth()?,
            "separators" => {
                let [item, key] = &option.items()?[..] else { return Err(option.is_not("a pair")) };
                let short = |it: &Value| it.text().map(|it| it.chars().take(16).collect());
                style.separators = Some((short(item)?, short(key)?));
            }
            other => return Err(unsupported(other)),
        }
    }
    Ok(style.dump(&export(value)?))
}

/// With the options of PyYAML's `dump`.
pub fn dump_yaml(
    value: &Value,
    options: &IndexMap<String, Value>,
    mut order: KeyOrder,
) -> Outcome<String> {
    let mut style = YamlStyle { flow: None, sort_keys: false, ..spelled() };
    for (name, option) in options {
        match name.as_str() {
            "default_flow_style" => {
                style.flow = Some(option.truth()?).filter(|_| !option.is_none())
            }
            "allow_unicode" => style.unicode = option.truth()?,
            "indent" => style.indent = indentation(option)?.filter(|it| *it > 1).unwrap_or(2),
            "width" => style.width = option.expect_int()?.try_into().unwrap_or(usize::MAX),
            "sort_keys" if !option.truth()? => order = KeyOrder::Kept,
            "sort_keys" => {}
            other => return Err(unsupported(other)),
        }
    }
    Ok(style.dump(&export_sorted(value, order)?))
}

pub fn load_yaml(step: &Step, source: &Value, flavor: Flavor) -> Outcome {
    let memo = &step.session.renderer.loaded_yaml;
    load(step, source, (Code::BadYaml, flavor), |text| memo.get(text, || yaml::load(text)))
}

pub fn load_json(step: &Step, source: &Value) -> Outcome {
    let parse = |text: &str| Ok(Arc::new(yaml::parse_json(text)?.root.into_value()));
    load(step, source, (Code::BadJson, Flavor::Plain), parse)
}

/// An imported file keeps its data, so that a large one is not even looked at again.
fn load(
    step: &Step,
    source: &Value,
    (code, flavor): (Code, Flavor),
    parse: impl FnOnce(&str) -> Result<Arc<Data>, YamlError>,
) -> Outcome {
    let module = source.downcast_object_ref::<Module>();
    let kept = module.and_then(|it| it.loaded.get(usize::from(code == Code::BadJson)));
    let data = match kept.and_then(OnceLock::get) {
        Some(data) => data.clone(),
        None => parse(text_of(source)?).map_err(|error| misread(code, error, step, source))?,
    };
    kept.inspect(|kept| drop(kept.set(data.clone())));
    Ok(import_shared(&data, flavor))
}

fn text_of(source: &Value) -> Outcome<&str> {
    let imported = source.downcast_object_ref::<Module>().map(|module| module.output.text());
    imported.or(source.as_str()).ok_or_else(|| source.is_not("text"))
}

/// Points into the imported file, block or macro that the text came from, if it did.
fn misread(code: Code, error: YamlError, step: &Step, source: &Value) -> Fault {
    let imported = Module::output_of(source);
    let latest = step.session.progress().last_capture.clone();
    let capture = imported.or(latest.filter(|capture| Some(capture.text()) == source.as_str()));
    let site = capture.and_then(|capture| capture.trace.site_at(error.offset));
    let position = site.map(|site| step.session.position(site));
    Diagnostic { hint: error.hint, position, ..Diagnostic::error(code, error.message) }.into()
}
