//! `slsutil.renderer` and the serializers.

use std::sync::Arc;

use minijinja::Value;
use saltern_model::{Code, Diagnostic, Template};

use super::tree::path_in_tree;
use crate::jinja::builtins::filters::{dump_json, dump_yaml, load_json, load_yaml};
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, MAX_NESTED_RENDERS, Outcome};
use crate::jinja::host_templates::place_of;
use crate::jinja::output::Capture;
use crate::jinja::session::{Step, Variables};
use crate::jinja::sources::read_text;
use crate::jinja::values::{Flavor, KeyOrder, Python};
use crate::jinja::{Purpose, Renderer};

pub const FUNCTIONS: &[Builtin] = &[
    builtin(
        "slsutil.renderer(path=None, string=None, default_renderer='jinja|yaml', **variables)",
        "Renders a `salt://` file or a text, with `jinja`, `yaml` or `json`.",
        render,
    ),
    builtin("slsutil.serialize(serializer, obj, **options)", "As `yaml` or `json`.", |_, args| {
        match &*args.text("serializer")? {
            "yaml" => Ok(dump_yaml(args.get("obj"), &args.named, KeyOrder::Sorted)?.into()),
            "json" => Ok(dump_json(args.get("obj"), &args.named, false)?.into()),
            other => Err(unsupported("serializer", other)),
        }
    }),
    builtin(
        "slsutil.deserialize(serializer, stream_or_string)",
        "The data in `yaml` or `json` text.",
        |step, args| match &*args.text("serializer")? {
            "yaml" => load_yaml(step, args.get("stream_or_string"), Flavor::Plain),
            "json" => load_json(step, args.get("stream_or_string")),
            other => Err(unsupported("serializer", other)),
        },
    ),
];

fn unsupported(kind: &str, name: &str) -> Fault {
    let error =
        Diagnostic::error(Code::UnsupportedRenderer, format!("saltern has no `{name}` {kind}"));
    error.hint("use `yaml` or `json`").into()
}

fn render(step: &mut Step, args: &Args) -> Outcome {
    let path = args.optional("path").map(path_in_tree).transpose()?;
    let mut value: Value = match (&path, args.optional_text("string")?) {
        (Some(path), None) => read_text(&*states(step, args)?, path)?.0.into(),
        (None, Some(text)) => text.into(),
        _ => return Err(Fault::invalid("give either `path` or `string`")),
    };
    let first_line = value.text()?.lines().next().unwrap_or_default().to_owned();
    let own = first_line.strip_prefix("#!").filter(|line| !line.starts_with('/'));
    let pipeline = own.map_or_else(|| args.text("default_renderer"), |own| Ok(own.into()))?;
    for (index, stage) in pipeline.split('|').enumerate() {
        value = match stage.trim() {
            "jinja" => jinja(step, args, &value, path.as_deref().filter(|_| index == 0))?,
            "yaml" => match load_yaml(step, &value, Flavor::Ordered)? {
                empty if empty.is_none() => crate::jinja::values::dict::<Value>([])?,
                data => data,
            },
            "json" => load_json(step, &value)?,
            other => return Err(unsupported("renderer", other)),
        };
    }
    Ok(value)
}

fn states(step: &Step, args: &Args) -> Outcome<Arc<dyn saltern_model::FileTree>> {
    super::tree::tree_of(step, args.named.get("saltenv").and_then(Value::as_str))
}

/// Renders the file at `path`, or else `text`.
fn jinja(step: &Step, args: &Args, text: &Value, path: Option<&str>) -> Outcome {
    let session = step.session;
    if session.nesting >= MAX_NESTED_RENDERS {
        return Err(Fault::limit(format!("renders are nested over {MAX_NESTED_RENDERS} deep")));
    }
    let mut variables: Variables = args.named.clone().into_iter().collect();
    for (name, value) in
        args.named.get("context").and_then(Python::dict).iter().flat_map(|it| it.pairs())
    {
        variables.insert(name.text()?.into(), value);
    }
    let (text, here) = (text.text()?, session.position(step.site));
    let template = path.map_or(Template::Inline(&text, &here), Template::File);
    for (name, value) in place_of("", template) {
        variables.entry(name.into()).or_insert(value.into());
    }
    // While a pillar file renders, `salt://` is another tree than its own.
    let (own, states) = (&session.renderer, &states(step, args)?);
    let is_own = path.is_none() || Arc::ptr_eq(&own.sources.tree, states);
    let renderer = if is_own { own.clone() } else { Renderer::new(states.clone()) };
    let purpose = Purpose::File { nesting: session.nesting + 1 };
    let run = renderer.run(template, &session.host, variables, purpose).map_err(|errors| {
        errors.into_iter().for_each(|error| step.report(error.into()));
        session.progress().stopped = true;
        Fault::Reported
    })?;
    step.state.consume_fuel(run.fuel + 1000)?;
    let (value, trace) = (Value::from(run.rendered.text), run.rendered.trace);
    session.progress().last_capture =
        is_own.then(|| Capture { value: value.clone(), trace }.into());
    Ok(value)
}
