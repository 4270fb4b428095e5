//! The documents of a `source` file.

use saltern_contract::{Args, Context};
use saltern_model::{Code, Diagnostic, Position, Template, Value};

/// Each document that is not empty, with the best place to point at for it.
pub fn load(args: &Args, context: &Context) -> Result<Vec<(Value, Position)>, Diagnostic> {
    let source = args.required_text("source");
    let path = source.strip_prefix("salt://").ok_or_else(|| {
        let problem = args.invalid("source", format!("`{source}` is not in the state tree"));
        problem.hint("put the file there, and write `salt://PATH`")
    })?;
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

fn not_yaml(file: &str, index: usize, part: &Part, problem: &str) -> Diagnostic {
    let is_secret = part.text.lines().any(|line| line.contains("kind") && line.contains("Secret"));
    let problem = if is_secret { "the details may quote the Secret" } else { problem };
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

struct Part {
    text: String,
    /// Of its `apiVersion`, or else its first.
    line: u32,
}

/// YAML allows no `---` at the start of a line inside a document, not even in quoted text.
fn split(text: &str) -> Vec<Part> {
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
