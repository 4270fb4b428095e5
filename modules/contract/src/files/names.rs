//! Paths on the host. They are text here, and any bytes there.

pub use saltern_model::{decode, encode};
use saltern_transport::quote;

/// One shell word for a path, even one from a listing that is not UTF-8.
pub fn quote_path(path: &str) -> String {
    let mut word = String::new();
    for chunk in encode(path).utf8_chunks() {
        word += &quote(chunk.valid());
        word.extend(chunk.invalid().iter().map(|byte| format!("\"$(printf '\\{byte:o}')\"")));
    }
    if word.is_empty() { quote("") } else { word }
}

pub(super) fn quote_all(paths: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    paths.into_iter().map(|path| quote_path(path.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The root is its own parent.
pub fn parent_of(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        None | Some(("", _)) => "/",
        Some((parent, _)) => parent,
    }
}

/// `/`, `/a` and `/a/b` for `/a/b`.
pub(super) fn path_and_ancestors(path: &str) -> impl Iterator<Item = &str> {
    let ancestors = path.match_indices('/').filter_map(|(end, _)| path.get(..end.max(1)));
    ancestors.chain((path != "/").then_some(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_as_text() {
        for bytes in [b"caf\xe9 \xff\n".as_slice(), "é\u{10FEFF}".as_bytes(), b""] {
            assert_eq!(encode(&decode(bytes)), bytes);
        }
    }
}
