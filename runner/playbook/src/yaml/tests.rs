use serde_json::json;

use super::*;

fn data(text: &str) -> serde_json::Value {
    load(text).unwrap().to_json()
}

/// The line, message and hint of the error.
fn refusal(text: &str) -> String {
    let error = load(text).unwrap_err();
    let line = text[..error.offset].matches('\n').count() + 1;
    format!("{line}: {} ({})", error.message, error.hint.unwrap())
}

#[test]
fn unquoted_text_is_typed_as_in_salt() {
    assert_eq!(
        data("[0644, 00, 089, 0o17, 0x1F, 0b11, -010, 1_000, +7, 22:22, 8080:80, 2024-03-01]"),
        json!([644, 0, "089", "0o17", 31, 3, -8, 1000, 7, 1342, "8080:80", "2024-03-01"])
    );
    assert_eq!(
        data("[1.10, 1e3, 1.0e+3, 1.0e3, .5, -.5, 1., 1.2.3, ., 1:20.5]"),
        json!([1.1, "1e3", 1000.0, "1.0e3", 0.5, "-.5", 1.0, "1.2.3", ".", 80.5])
    );
    assert_eq!(
        data("[yes, Off, y, oN, ~, None, '1', !!str 12, !!int '3']"),
        json!([true, false, "y", "oN", null, "None", "1", "12", 3])
    );
}

#[test]
fn a_number_keeps_its_spelling() {
    for written in ["1.30", "1:20.3", "0644", "1_000"] {
        assert_eq!(load(written).unwrap().scalar_text().unwrap(), written);
    }
}

#[test]
fn own_keys_win_over_merged_ones() {
    let merged = data("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}");
    assert_eq!(merged["c"], json!({"x": 1, "z": 2, "y": 3}));
}

#[test]
fn what_pyyaml_tolerates_is_read() {
    let text = "a:\n  b: [\n1, # it's\n  'x\ny',\n\t{k: v}\n]\n  c: \"p\nq\"#note\n  \
                d: |\n    it's [\n  e:\tf\n";
    let expected = json!({"b": [1, "x y", {"k": "v"}], "c": "p q", "d": "it's [\n", "e": "f"});
    assert_eq!(data(text)["a"], expected);
}

#[test]
fn marks_may_touch_a_dash_or_a_comment() {
    assert_eq!(data("a: [-f, -,#c\n -]\nb: |#c\n x\n"), json!({"a": ["-f", "-", "-"], "b": "x\n"}));
}

#[test]
fn a_block_gains_no_newline_at_the_end_of_the_text() {
    let cases = [("a: |\n é", "é"), ("a: |\n  x\n  ", "x\n"), ("a: >\n  x\n #", "x\n")];
    for (text, expected) in cases {
        assert_eq!(data(text)["a"], expected, "{text:?}");
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    assert_eq!(data("\u{feff}é: |\r\n  x\r\nb: 1\r\n"), json!({"é": "x\n", "b": 1}));
    assert_eq!(data("# nothing\n"), json!(null));
}

#[test]
fn the_usual_slips_are_named() {
    let cases = [
        ("a:\n\tb: 1\n", "2: a tab is used"),
        ("é: 1\nb: echo a: b\n", "2: an unquoted value holds `: `"),
        ("a:\n  b\n  c: 1\n", "3: a key cannot start here"),
        ("a: 1\nb: 2\na: 3\n", "3: the key `a` appears twice"),
        ("a: 1\nb: 'x\n", "2: this quote is never closed"),
        ("a: {{ b }}\n", "1: a list or a map is used as a key"),
        ("a: *.conf\n", "1: this alias names no anchor"),
        ("a: &a [*a]\n", "1: this alias is inside"),
        ("a:\n  b:\u{a0}1\n  c: 2\n", "2: this line is not `key: value` (it holds a no-break"),
        ("```yaml\na: 1\n```\n", "1: this is a Markdown fence"),
        ("a: 1\n---\nb: 2\n", "2: a second YAML document"),
    ];
    for (text, expected) in cases {
        assert!(refusal(text).starts_with(expected), "{text:?}: {}", refusal(text));
    }
}

#[test]
fn growth_and_depth_are_limited() {
    let doubling: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(refusal(&format!("- &a0 x\n{doubling}")).contains("aliases expand"));
    let deepening: String = (1..200).map(|n| format!("- &a{n} [*a{}]\n", n - 1)).collect();
    assert!(refusal(&format!("- &a0 x\n{deepening}")).contains("nested"));
    assert!(refusal(&"[".repeat(100_000)).contains("nested"));
    assert!(refusal(&"- ".repeat(100_000)).contains("nested"));
}
