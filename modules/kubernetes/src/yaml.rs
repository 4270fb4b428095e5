//! Writing YAML that readers of version 1.1, such as kubeadm, and of 1.2 take the same way.

use serde_json::Value as Json;

/// Words that YAML 1.1 does not read as text, in any case.
const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub fn write(value: &Json) -> String {
    lines(value).into_iter().map(|line| line + "\n").collect()
}

fn lines(value: &Json) -> Vec<String> {
    match value {
        Json::Object(map) if !map.is_empty() => {
            map.iter().flat_map(|(key, item)| entry(&scalar(key), item)).collect()
        }
        Json::Array(list) if !list.is_empty() => {
            list.iter().flat_map(|item| hang("- ", lines(item))).collect()
        }
        Json::String(text) => block(text).unwrap_or_else(|| vec![scalar(text)]),
        other => vec![other.to_string()],
    }
}

fn entry(key: &str, value: &Json) -> Vec<String> {
    let (head, body) = (format!("{key}:"), lines(value));
    match value {
        Json::Object(map) if !map.is_empty() => [vec![head], hang("  ", body)].concat(),
        Json::Array(list) if !list.is_empty() => [vec![head], body].concat(),
        _ => hang(&(head + " "), body),
    }
}

/// Puts `first` before the first line and indents the rest.
fn hang(first: &str, lines: Vec<String>) -> Vec<String> {
    let lead = std::iter::once(first).chain(std::iter::repeat("  "));
    lead.zip(lines)
        .map(|(lead, line)| if line.is_empty() { line } else { format!("{lead}{line}") })
        .collect()
}

/// Text of several lines stays so, which keeps a diff of it small.
fn block(text: &str) -> Option<Vec<String>> {
    let fits = text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.chars().all(|it| matches!(it, '\n' | '\t') || is_printable(it));
    let header = if text.ends_with('\n') { "|" } else { "|-" };
    fits.then(|| std::iter::once(header).chain(text.lines()).map(String::from).collect())
}

fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-=,:@".contains(it))
        && !text.ends_with(':')
        && !RESERVED.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.into();
    }
    let escape = |it: char| match is_printable(it) {
        true => it.to_string(),
        false => format!("\\u{:04x}", u32::from(it)),
    };
    Json::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let texts =
            ["", "1.30", "a: b", "- x", "a #b", "é\u{85}", " a\nb", "a\n\n b\n", "a\nb", "a\n\n"];
        for text in texts {
            let value = json!({text: [text, {"k": text, "e": {}}, [text], []], "m": {"k": text}});
            assert_eq!(serde_yaml::from_str::<Json>(&write(&value)).unwrap(), value);
        }
    }

    #[test]
    fn words_that_yaml_1_1_takes_for_booleans_are_quoted() {
        assert_eq!(write(&json!({"a": ["on", "No", "/b"]})), "a:\n- \"on\"\n- \"No\"\n- /b\n");
    }
}
