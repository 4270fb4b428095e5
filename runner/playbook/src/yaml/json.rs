//! The `json` renderer. JSON is nearly YAML, so the YAML parser supplies the positions.

use saltern_model::Value;

use super::{Data, Node, Parsed, YamlError, parse};

pub(crate) fn parse_json(text: &str) -> Result<Parsed, YamlError> {
    let skipped = if text.starts_with("#!") { text.find('\n').unwrap_or(text.len()) } else { 0 };
    let body = if text[skipped..].trim().is_empty() { "null" } else { &text[skipped..] };
    let value = serde_json::from_str(body).map_err(|error| {
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        let hint = "JSON needs double quotes, and no comma after a last item";
        YamlError::new(lines_before.map(str::len).sum(), format!("bad JSON: {message}"), hint)
    })?;
    let guide = parse(text, None).ok().map(|parsed| parsed.root);
    Ok(Parsed { root: placed(value, guide.as_ref(), 0), repeats: Vec::new() })
}

fn placed(value: Value, guide: Option<&Node>, parent: usize) -> Node {
    let offset = guide.map_or(parent, |guide| guide.offset);
    let child = |place, key: String, item| {
        placed(item, guide.and_then(|node| node.child_near(place, &key)), offset)
    };
    let data = match value {
        Value::List(items) => Data::List(
            (0_usize..).zip(items).map(|(n, item)| child(n, n.to_string(), item)).collect(),
        ),
        Value::Map(map) => Data::Map(
            map.into_iter()
                .zip(0..)
                .map(|((key, item), n)| (key.clone().into(), child(n, key.to_string(), item)))
                .collect(),
        ),
        scalar => Data::Scalar(scalar.into()),
    };
    Node { offset, data }
}
