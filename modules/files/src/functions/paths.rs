//! Functions on the text of a path, as in Python's `os.path`. They ask the host nothing.

use saltern_contract::{FunctionSpec, Kind, Signature};

use super::{Named, lookup, on_path};

const MOST_PARTS: usize = 8;

pub fn all() -> Vec<Named> {
    let of_text =
        |about, body: fn(&str) -> String| lookup(on_path(about), move |path, _, _| Ok(body(path)));
    vec![
        ("basename", of_text("What follows the last slash.", |path| split(path).1.into())),
        ("dirname", of_text("What precedes the last slash.", |path| split(path).0.into())),
        ("normpath", of_text("The path without `.`, `..` and doubled slashes.", normalize)),
        ("join", join()),
    ]
}

fn split(path: &str) -> (&str, &str) {
    let (head, tail) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head), tail)
}

fn normalize(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(last)) if *last != ".." => drop(parts.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    Some(format!("{root}{}", parts.join("/"))).filter(|it| !it.is_empty()).unwrap_or(".".into())
}

fn join() -> FunctionSpec {
    let signature = (2..=MOST_PARTS).fold(
        Signature::new("Joins the parts into one path. An absolute part discards those before it.")
            .required("part1", Kind::Text, "The first part."),
        |signature, number| {
            signature.optional(&format!("part{number}"), Kind::Text, "The next part.")
        },
    );
    FunctionSpec::lookup(signature, |args, _| {
        let parts = args.iter().filter_map(|(_, part)| part.as_str());
        Ok(parts.collect::<std::path::PathBuf>().to_string_lossy().as_ref().into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_split_and_normalize_as_in_python() {
        assert_eq!(["/a/b/", "/a", "a"].map(split), [("/a/b", ""), ("/", "a"), ("", "a")]);
        assert_eq!(["/../a//b/..", "../a/./", "a/.."].map(normalize), ["/a", "../a", "."]);
    }
}
