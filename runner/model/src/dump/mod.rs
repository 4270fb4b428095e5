//! Writing data as Salt does, byte for byte, so that files it wrote do not change.

mod json;
mod yaml;
mod yaml_scalar;

pub use json::JsonStyle;
pub use yaml::YamlStyle;
pub use yaml_scalar::double_quoted;

use crate::{Map, Value};

/// Numbers sort by value, and before text.
fn entries(map: &Map, sorted: bool) -> Vec<(&Value, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    if sorted {
        entries
            .sort_by_cached_key(|(key, _)| (key.as_int().is_none(), key.as_int(), key.to_string()));
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Value {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn json_is_that_of_python() {
        let data = parse(r#"{"b": [1.0, "é😀\n", {}], "a": null}"#);
        assert_eq!(
            JsonStyle::default().dump(&data),
            r#"{"b": [1.0, "\u00e9\ud83d\ude00\n", {}], "a": null}"#
        );
        let pretty =
            JsonStyle { indent: Some(1), sort_keys: true, ascii: false, ..JsonStyle::default() };
        assert_eq!(
            pretty.dump(&data),
            "{\n \"a\": null,\n \"b\": [\n  1.0,\n  \"é😀\\n\",\n  {}\n ]\n}"
        );
    }

    #[test]
    fn yaml_quotes_what_would_be_read_as_something_else() {
        let data =
            parse(r#"{"z": [["1.30", "no"], {"k": "a: b", "l": []}], "a": "x\ny\n", "t": "\t"}"#);
        let block =
            "a: 'x\n\n  y\n\n  '\nt: \"\\t\"\nz:\n- - '1.30'\n  - 'no'\n- k: 'a: b'\n  l: []";
        assert_eq!(YamlStyle::default().dump(&data), block);
        let flow = YamlStyle { flow: Some(true), ..YamlStyle::default() };
        assert_eq!(
            flow.dump(&parse(r#"{"a": ["x,y", "1.2.3", 1e20]}"#)),
            "{a: ['x,y', 1.2.3, 1.0e+20]}"
        );
    }
}
