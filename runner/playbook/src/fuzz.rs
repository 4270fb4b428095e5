//! Random input for the parsers. `PROPTEST_CASES` sets how much.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use saltern_model::{RequisiteKind, Value, has_errors};

use crate::compile::tests::compile;
use crate::{Target, TargetKind, load_yaml};

const YAML: &str = "a|é|0|1.5|1:20|: |:|- |-|? |,|[|]|{|}|'|\"|\\|#| #|\n|\n|\n  |\n    |\r\n|\r|\t| |\
                    >|>-|&x |*x|<<: |!!int |! |---\n|\u{a0}|\u{feff}";
const TARGET: &str =
    "a|é|*|?|[|]|(|)| ( | ) | and | or | not | |:|*:|,|@|G@|P@|I@|E@|L@|S@|N@|N@g|::1";
const JINJA: &str = "{{ | }}|{% | %}|{%- | -%}|{#|#}|\n|é|a|a.b|1|'|\"|(|)|[|]|{|}|,|:|=|~| is | if | else |\
                     {% set a = |{% do |{% for a in [1] %}|{% endfor %}|{% if a %}|{% endif %}|\
                     {% raw %}|{% endraw %}|{% macro m(a) %}|{% endmacro %}|{% load_yaml as a %}|\
                     {% endload %}|{% import_yaml 'main' as |{% from 'main' import | with context|\
                     salt['pillar.get']|#jinja2: ";
const KEYS: &str = "require|require_in|watch|watch_any_in|prereq|prereq_in|listen|onfail_all|use|\
                    use_in|names|name|order";
const VALUES: &str = "[a]|[b]|[c]|[test: b]|[cmd: c]|['*']|[sls: main]|[sls: lib]|[a: [name: b]]|\
                      {test: a}|[[]]|a|last|-1|.nan|~";

fn choice(options: &'static str) -> impl Strategy<Value = &'static str> {
    select(options.split('|').collect::<Vec<_>>())
}

fn soup(options: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(choice(options), 0..20).prop_map(|pieces| pieces.concat())
}

fn declaration() -> impl Strategy<Value = String> {
    let argument =
        (choice(KEYS), choice(VALUES)).prop_map(|(key, value)| format!("{key}: {value}"));
    (choice("test.nop|test.nop|cmd.run|test"), prop::collection::vec(argument, 0..3))
        .prop_map(|(function, args)| format!("{{{function}: [{}]}}", args.join(", ")))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_yaml_error_points_into_its_text(text in soup(YAML)) {
        if let Err(error) = load_yaml(&text) {
            prop_assert!(text.is_char_boundary(error.offset));
        }
    }

    #[test]
    fn a_jinja_error_points_at_a_line_of_its_file(text in soup(JINJA)) {
        for found in compile(&[("main.sls", &text)]).diagnostics {
            let lines = 1..=text.split('\n').count() as u32;
            prop_assert!(found.position.as_ref().is_some_and(|at| lines.contains(&at.line)), "{found}");
        }
    }

    #[test]
    fn a_target_that_is_decided_early_stays_so(text in soup(TARGET)) {
        let data = Value::map([("g", "a or é*".into()), ("a", Value::map([("a", "é")]))]);
        if let Ok(target) = Target::parse(&text, TargetKind::Compound, &data) {
            let informed = target.matches("a", Some(&data), Some(&data));
            prop_assert!(target.matches("a", None, None).is_none_or(|early| Some(early) == informed));
        }
    }

    #[test]
    fn requisites_come_first_or_there_is_an_error(
        [a, b, c, extension] in [declaration(), declaration(), declaration(), declaration()],
        excluded in choice("x|x|x|lib|id: b"),
    ) {
        let main = format!(
            "#!yaml\ninclude: [lib]\nexclude: [{excluded}]\na: {a}\nb: {b}\nextend: {{c: {extension}}}"
        );
        let compiled = compile(&[("main.sls", &main), ("lib.sls", &format!("#!yaml\nc: {c}"))]);
        for (index, state) in compiled.states.iter().enumerate() {
            for requisite in &state.requisites {
                let forwards = matches!(requisite.kind, RequisiteKind::Prereq | RequisiteKind::Listen);
                let end = if forwards { compiled.states.len() } else { index };
                let in_order = requisite.targets.iter().all(|target| *target < end);
                prop_assert!(in_order || has_errors(&compiled.diagnostics));
            }
        }
    }
}
