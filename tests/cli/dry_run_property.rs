//! Over generated playbooks of file and host states: a dry run writes nothing, is certain of
//! everything, and is right. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::scratch::{Scratch, Setting};

/// Few names, so that states run into each other.
const PATHS: &[&str] = &["a", "b", "c d", "a/x", "a/y", "b/x", "a/x/z", "l", "l/x", "c d/é"];
const TARGETS: &[&str] = &["a", "b", "x", "a/x", "l", "nowhere"];
const MODES: &[&str] = &["0644", "0600", "0755", "0700", "0444", "0555", "2775", "0000"];
const WORDS: &[&str] = &["one", "two", "k=1", "k=2", "#one"];

/// `P` and `Q` are paths, `T` a link's target, `M` a mode, `W` a word and `B` a boolean.
const SETTLING: &[&str] = &[
    "file.managed: [name: <P>, contents: <W>, makedirs: <B>]",
    "file.managed: [name: <P>, contents: <W>, mode: <M>, makedirs: true]",
    "file.managed: [name: <P>, mode: <M>, create: <B>]",
    "file.managed: [name: <P>, contents: <W>, follow_symlinks: false]",
    "file.managed: [name: <P>, source: <Q>, makedirs: <B>]",
    "file.directory: [name: <P>, makedirs: <B>]",
    "file.directory: [name: <P>, mode: <M>, force: <B>]",
    "file.directory: [name: <P>, dir_mode: '0750', file_mode: <M>, recurse: [mode]]",
    "file.directory: [name: <P>, clean: true, exclude_pat: 'y']",
    "file.recurse: [name: <P>, source: 'salt://tree', clean: <B>]",
    "file.absent: [name: <P>]",
    "file.symlink: [name: <P>, target: <T>, force: <B>, makedirs: true]",
    "file.copy: [name: <P>, source: <Q>, makedirs: <B>]",
    "file.rename: [name: <P>, source: <Q>, force: <B>]",
    "file.touch: [name: <P>, makedirs: <B>]",
    "file.exists: [name: <P>]",
    "file.append: [name: <P>, text: <W>, makedirs: <B>]",
    "file.prepend: [name: <P>, text: <W>]",
    "file.replace: [name: <P>, pattern: '^k=.*', repl: 'k=3', append_if_not_found: <B>]",
    "file.line: [name: <P>, mode: delete, match: <W>]",
    "file.line: [name: <P>, mode: ensure, content: new, after: <W>, create: <B>]",
    "file.blockreplace: [name: <P>, content: <W>, append_if_not_found: true]",
    "file.keyvalue: [name: <P>, key: k, value: <W>, create_if_missing: <B>]",
    "file.comment: [name: <P>, regex: '^one']",
    "file.uncomment: [name: <P>, regex: '^one', backup: false]",
    "host.present: [name: api, ip: 192.0.2.5, path: <P>, clean: <B>, backup_dir: <Q>]",
    "host.present: [name: api, ip: '2001:db8::5', path: <P>, backup_dir: ROOT/backups]",
    "host.absent: [name: api, ip: 192.0.2.5, path: <P>, backup_dir: ROOT/backups]",
    "host.managed: [name: <P>, entries: {192.0.2.9: [db]}, backup_dir: ROOT/backups]",
];

/// As in Salt, these act again on every run.
const RESTLESS: &[&str] = &[
    "file.copy: [name: <P>, source: <Q>, force: true]",
    "file.line: [name: <P>, mode: insert, content: <W>, location: end]",
];

/// Shell commands that make what is there before the playbook runs.
const SEEDS: &[&str] = &[
    "mkdir -p <P>",
    "mkdir -p \"$(dirname <P>)\" && echo <W> >><P>",
    "printf 'one\\r\\nk=1' ><P>",
    "printf 'two\\n\\351\\n' ><P>",
    "ln -s <T> <P>",
    "chmod <M> <P>",
];

/// One of the forms, filled in. Its paths are under `DIR`.
fn filled(forms: Vec<&'static str>) -> impl Strategy<Value = String> {
    let words = (select(PATHS), select(PATHS), select(TARGETS), select(MODES), select(WORDS));
    (select(forms), words, any::<bool>()).prop_map(
        |(form, (path, other, target, mode, word), flag)| {
            let (path, other) = (format!("DIR/{path}"), format!("DIR/{other}"));
            let holes =
                [("<P>", &*path), ("<Q>", &other), ("<T>", target), ("<M>", mode), ("<W>", word)];
            let form = form.replace("<B>", &flag.to_string());
            holes.iter().fold(form, |form, (hole, text)| form.replace(hole, &format!("'{text}'")))
        },
    )
}

/// What is in one folder at first, and the states that work on it.
type Group = (Vec<String>, Vec<String>);

fn scratch(setting: Setting, groups: &[Group]) -> Scratch {
    let (mut script, mut sls) = (String::new(), String::new());
    for (group, (seeds, states)) in groups.iter().enumerate() {
        script += &format!("mkdir g{group}\n");
        for seed in seeds {
            script += &format!(
                "{{ {}; }} 2>/dev/null || true\n",
                seed.replace("DIR", &format!("g{group}"))
            );
        }
        for (index, state) in states.iter().enumerate() {
            sls += &format!(
                "s{group}-{index}:\n  {}\n",
                state.replace("DIR", &format!("ROOT/g{group}"))
            );
        }
    }
    let scratch = Scratch::with(setting, &sls);
    scratch.write("states/tree/x", "one\n").write("states/tree/sub/y", "two\n");
    scratch.sh(&script);
    scratch.hand_over();
    scratch
}

fn for_many<S: Strategy>(strategy: S, check: impl Fn(S::Value)) {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (8, RngSeed::Fixed(2));
    }
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn predictions_come_true(setting: Setting) {
    let group =
        (vec(filled(SEEDS.into()), 0..8), vec(filled([SETTLING, RESTLESS].concat()), 1..25));
    for_many(vec(group, 1..5), |groups| {
        let run = scratch(setting, &groups).apply_as_predicted();
        assert_ne!(run.status, Some(2), "{}", run.output());
    });
}

#[test]
fn every_prediction_comes_true() {
    predictions_come_true(Setting::Plain);
}

#[test]
#[ignore = "needs BusyBox: see tests/README.md"]
fn every_prediction_comes_true_with_busybox() {
    predictions_come_true(Setting::BusyBox);
}

#[test]
fn every_prediction_comes_true_without_root() {
    predictions_come_true(Setting::Unprivileged);
}

#[test]
fn a_second_apply_of_states_that_share_no_file_changes_nothing() {
    let group = (vec(filled(SEEDS.into()), 0..10), vec(filled(SETTLING.into()), 1));
    for_many(vec(group, 1..50), |groups| {
        let scratch = scratch(Setting::Plain, &groups);
        assert_ne!(scratch.apply_as_predicted().status, Some(2));
        scratch.stays();
    });
}

#[test]
fn an_offline_dry_run_is_the_live_one() {
    let group =
        || (vec(filled(SEEDS.into()), 0..8), vec(filled([SETTLING, RESTLESS].concat()), 1..25));
    for setting in [Setting::Plain, Setting::Unprivileged] {
        let compared = std::cell::Cell::new(0);
        for_many(vec(group(), 1..5), |groups| {
            compared.update(|it| it + usize::from(scratch(setting, &groups).is_the_same_offline()));
        });
        assert!(compared.get() > 3);
    }
}
