//! A function that is a Jinja macro. What the macro prints, as JSON or YAML, is its value.

use std::sync::Arc;

use saltern_contract::{Args, FunctionBody, FunctionSpec, Signature};
use saltern_model::{Code, Diagnostic, Map, Position, Template, Templates, Value};

pub(super) fn defines(template: &str, name: &str) -> bool {
    let mut after_keyword = template.split("macro").skip(1).map(str::trim_start);
    after_keyword
        .any(|rest| rest.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('(')))
}

pub(super) fn function(
    signature: Signature,
    path: &str,
    name: &str,
    declared_at: Position,
    load_yaml: fn(&str) -> Result<Value, String>,
) -> FunctionSpec {
    let call =
        format!("{{% from _file import {name} with context %}}{{{{ {name}(**_arguments) }}}}");
    let (path, name) = (path.to_owned(), name.to_owned());
    let declared = signature.clone();
    let body = move |args: &Args, templates: &dyn Templates| {
        let context = Map::from_iter([
            ("_file".into(), path.as_str().into()),
            ("_arguments".into(), args.with_unset(&declared).into()),
        ]);
        let printed = templates.render(Template::Inline(&call, &declared_at), &context)?;
        serde_json::from_str(&printed).or_else(|_| load_yaml(&printed)).map_err(|cause| {
            Diagnostic::error(
                Code::BrokenModule,
                format!("the macro `{name}` did not print data: {cause}"),
            )
            .at(&declared_at)
            .hint("end the macro with `{{ value | json }}`")
        })
    };
    FunctionSpec::new(signature, FunctionBody::Template(Arc::new(body)))
}
