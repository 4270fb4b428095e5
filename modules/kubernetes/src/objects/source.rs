//! The documents of a `source` file.

use saltern_contract::{Args, Context};
use saltern_model::{Code, Diagnostic, Position, Template, Value};

/// Each document that is not empty, with the best place to point at for it.
pub fn load(args: &Args, context: &Context) -> Result<Vec<(Value, Position)>, Diagnostic> {
    let source = args.required_text("source");
    let path = &saltern_model::salt_path(source).ok_or_else(|| {
        let problem = args.invalid("source", format!("`{source}` is not in the state tree"));
        problem.hint("put the file there, and write `salt://PATH`")
    })?;
    let folder = path.trim_end_matches('/');
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    if let Some(file) = names
        .iter()
        .map(|name| format!("{folder}/{name}"))
        .find(|it| context.files.find(it).is_ok())
    {
        return kustomized(args, context, &file);
    }
    let at_source = |error| Diagnostic::at(Diagnostic::from(error), args.position("source"));
    let file = context.files.find(path).map_err(at_source)?.shown;
    let bytes = context.files.read(path).map_err(at_source)?;
    let written = std::str::from_utf8(&bytes).map_err(|_| {
        args.invalid("source", format!("{file} is not UTF-8")).hint("save it as UTF-8 text")
    })?;
    // A template may well render nothing, but not for want of text.
    if written
        .lines()
        .all(|line| line.trim_matches([' ', '-', '\u{feff}']).chars().take(1).all(|it| it == '#'))
    {
        let warning = Diagnostic::warning(Code::InvalidManifest, format!("{file} holds no object"));
        context
            .functions
            .warn(warning.at(args.position("source")).hint("if it was exported, export it again"));
    }
    let rendered = render(args, context, path, written)?;
    // kubectl takes JSON objects one after another too.
    let stream =
        serde_json::Deserializer::from_str(rendered.trim_start_matches('\u{feff}')).into_iter();
    if let Ok(objects @ [Value::Map(_), ..]) = stream.collect::<Result<Vec<Value>, _>>().as_deref()
    {
        return Ok(objects.iter().map(|it| (it.clone(), Position::new(file.clone(), 1))).collect());
    }
    let (parts, written_parts) = (split(&rendered), split(written));
    let mut documents = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        // Where a template adds or drops documents, none can be traced to its lines.
        let position = match written_parts.get(index) {
            Some(part) if written_parts.len() == parts.len() => {
                Position::new(file.clone(), part.line)
            }
            _ => args.position("source").clone(),
        };
        match (context.load_yaml_with)(&part.text, crate::json::plain_scalar) {
            Ok(Value::Null) => {}
            Ok(document) => documents.push((document, position)),
            Err(problem) => return Err(not_yaml(&file, index, part, &problem).at(&position)),
        }
    }
    Ok(documents)
}

/// Its files are not templates.
fn kustomized(
    args: &Args,
    context: &Context,
    file: &str,
) -> Result<Vec<(Value, Position)>, Diagnostic> {
    let position = args.position("source");
    let named = context.state.args.get("saltenv").filter(|_| !file.starts_with("saltenv="));
    let file =
        named.map_or(file.into(), |it| saltern_model::in_environment(&it.value.to_string(), file));
    if let Some(key) = ["context", "defaults"].into_iter().find(|key| args.flag(key)) {
        return Err(args
            .invalid(key, "a kustomize folder is not a template")
            .hint("use an overlay"));
    }
    let call = saltern_model::Call::new("kustomize.build", [format!("salt://{file}").into()]);
    let text = context.functions.call(&call).or_else(|error| match error {
        saltern_model::CallError::Failed(error) => Err(error.at(position)),
        saltern_model::CallError::Unknown => Ok("".into()),
    })?;
    let parts = split(&text.to_string());
    let load = |(index, part): (_, &Part)| {
        (context.load_yaml_with)(&part.text, crate::json::plain_scalar)
            .map_err(|why| not_yaml(&file, index, part, &why).at(position))
    };
    let documents = parts.iter().enumerate().map(load).collect::<Result<Vec<_>, _>>()?;
    Ok(documents.into_iter().filter(|it| !it.is_null()).map(|it| (it, position.clone())).collect())
}

fn not_yaml(file: &str, index: usize, part: &Part, problem: &str) -> Diagnostic {
    let is_secret = part.text.lines().any(|line| line.contains("kind") && line.contains("Secret"));
    let problem =
        if is_secret { "details are hidden, as they could reveal the Secret" } else { problem };
    let message = format!("document {} of {file} is not valid YAML: {problem}", index + 1);
    Diagnostic::error(Code::InvalidManifest, message)
        .hint("check its indentation, and pass values from templates through `| json`")
}

fn render(args: &Args, context: &Context, path: &str, written: &str) -> Result<String, Diagnostic> {
    match args.get("template") {
        Some(Value::Text(name)) if name == "jinja" => {}
        Some(Value::Text(name)) if name.eq_ignore_ascii_case("none") => return Ok(written.into()),
        None | Some(Value::Null | Value::Bool(false)) => return Ok(written.into()),
        Some(other) => {
            let problem =
                args.invalid("template", format!("there is no template engine `{other}`"));
            return Err(problem.hint("write `jinja` or `none`"));
        }
    }
    let mut variables = Value::map([("name", args.name())]);
    for key in ["defaults", "context"] {
        args.get(key).into_iter().for_each(|more| variables.merge(more.clone()));
    }
    let variables = variables.as_map().cloned().unwrap_or_default();
    context.templates.render(Template::File(path), &variables).map_err(|problem| {
        let advice = "if the file is not a Jinja template, set `template: none`";
        let hint = problem.hint.as_ref().map_or(advice.into(), |hint| format!("{hint}; {advice}"));
        problem.at(args.position("source")).hint(hint)
    })
}

pub struct Part {
    pub text: String,
    /// Of its `apiVersion`, or else its first.
    line: u32,
}

/// YAML allows no `---` at the start of a line inside a document, not even in quoted text.
pub fn split(text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut part = Part { text: String::new(), line: 1 };
    for (number, mut line) in (1..).zip(text.trim_start_matches('\u{feff}').split_inclusive('\n')) {
        let rest = line.strip_prefix("---").or(line.strip_prefix("..."));
        if let Some(rest) = rest.filter(|rest| rest.chars().take(1).all(char::is_whitespace)) {
            parts.push(std::mem::replace(&mut part, Part { text: String::new(), line: number }));
            line = rest;
        }
        if line.starts_with("apiVersion:") {
            part.line = number;
        }
        part.text.push_str(line);
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marker_at_the_start_of_a_line_ends_a_document() {
        let parts =
            split("a: |\n  ---\n----: 1\r\n--- # next\r\nkind: B\napiVersion: v1\n--- {c: 1}");
        let found: Vec<_> = parts.iter().map(|part| (part.line, part.text.trim())).collect();
        let second = "# next\r\nkind: B\napiVersion: v1";
        assert_eq!(found, [(1, "a: |\n  ---\n----: 1"), (6, second), (7, "{c: 1}")]);
    }
}
