use std::sync::Arc;

use saltern_model::{MemoryTree, NoFunctions, RequisiteKind, Value};

use super::*;

pub(crate) fn compile(files: &[(&str, &str)]) -> Compiled {
    let tree = Arc::new(MemoryTree::new("", files.iter().copied()));
    let empty = Arc::new(Value::Map(Map::default()));
    let host = HostView {
        id: "web1".into(),
        grains: empty.clone(),
        pillar: empty.clone(),
        config: empty,
        states: tree.clone(),
        saltenv: "base".into(),
        functions: Arc::new(NoFunctions),
    };
    Library::new(tree).compile(&host, &["main".into()], &Map::default())
}

fn ids(compiled: &Compiled) -> Vec<&str> {
    assert_eq!(compiled.diagnostics, []);
    compiled.states.iter().map(|state| state.id.as_str()).collect()
}

#[test]
fn requisites_are_indexes_into_the_run_order() {
    let main = "include: [lib]\n\
                a: {test.nop: [require: [sls: lib, 'c*']]}\n\
                b: {test.nop: [watch_in: [a]]}\n\
                c1: test.nop";
    let compiled = compile(&[("main.sls", main), ("lib/init.sls", "l: test.nop")]);
    assert_eq!(ids(&compiled), ["l", "c1", "b", "a"]);
    let targets = |kind| compiled.states[3].targets(kind).collect::<Vec<_>>();
    assert_eq!(targets(RequisiteKind::Require), [0, 1]);
    assert_eq!(targets(RequisiteKind::Watch), [2]);
}

#[test]
fn one_prereq_may_cover_states_that_require_each_other() {
    let main = "config: {test.nop: [require: [package]]}\n\
                package: {test.nop: [require: [repo]]}\n\
                drain: {test.nop: [prereq: [config, package]]}\n\
                repo: test.nop";
    assert_eq!(ids(&compile(&[("main.sls", main)])), ["repo", "drain", "package", "config"]);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let link = |n: u32| format!("s{n}:\n  test.nop:\n    - require: [s{}]\n", n + 1);
    let main = (0..5_000).map(link).collect::<String>() + "s5000: test.nop\n";
    let compiled = compile(&[("main.sls", &main)]);
    assert_eq!((ids(&compiled)[0], compiled.states.len()), ("s5000", 5_001));
}

#[test]
fn include_depth_is_limited() {
    let file = |n: u32| (format!("f{n}.sls"), format!("include: [f{}]", n + 1));
    let chain: Vec<_> = (0..200).map(file).collect();
    let mut files: Vec<_> =
        chain.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    files.push(("main.sls", "include: [f0]"));
    let codes: Vec<_> =
        compile(&files).diagnostics.into_iter().map(|found| found.code.as_str()).collect();
    assert_eq!(codes, ["include-depth"]);
}

#[test]
fn an_extended_argument_keeps_the_line_of_its_extension() {
    let base = "#!yaml\nf:\n  file.managed:\n    - mode: 600\n    - user: a\n";
    let main = "#!yaml\ninclude: [base]\nextend:\n  f:\n    file:\n\n      - user: b\n";
    let compiled = compile(&[("main.sls", main), ("base.sls", base)]);
    let place = |key: &str| compiled.states[0].args[key].position.to_string();
    assert_eq!([place("mode"), place("user")], ["base.sls:4", "main.sls:7"]);
}
