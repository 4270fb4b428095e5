//! Salt's options, environments, slots and refreshes, where the recorded cases cannot show them.

use saltern_testkit::{Project, project};

const WRITES: &str = "{{ pillar.get('root', '/x') }}/a: {file.managed: [contents: '{{ pillar.get('word', 'default') }}']}";

fn refuses(project: &Project, message: &str) {
    project.apply().exits(2).says(message);
    assert!(!project.exists("root/a"));
}

#[test]
fn an_option_that_would_change_the_run_stops_it_until_it_is_set_aside() {
    for (file, text, name) in [
        ("master", "user: root\r\ngitfs_remotes: [x]\r\n", "gitfs_remotes"),
        (
            "etc/salt/master.d/a.conf",
            "\u{feff}user: root\nstate_auto_order: false",
            "state_auto_order",
        ),
        ("minion", "file_client: local\ngrains: {role: db}", "grains"),
        ("Saltfile", "salt-ssh:\n  roster: ansible", "roster"),
        ("master", "\npillar_source_merging_strategy: aggregate", "pillar_source_merging_strategy"),
        ("states/_grains/own.py", "\ndef own(): pass", "_grains"),
    ] {
        let project = project!();
        project.main(WRITES).write(file, text);
        refuses(&project, &format!("ignore_salt_options: [{name}]"));
        let findings = project.run(&["check", "--format", "json"]).exits(2).findings();
        assert_eq!(findings, [format!("{file}:2 unsupported-setting")]);
        project.write("saltern.yaml", format!("ignore_salt_options: [{name}]")).apply().exits(0);
    }
}

#[test]
fn a_sites_own_option_reaches_templates_and_an_sdb_address_does_not() {
    let project = project!();
    project.write(
        "master",
        "site: {port: 1, key: 'sdb://vault/key'}\nstate_top: top.sls\nworker_threads: 9",
    );
    project.main("p{{ salt['config.get']('site:port') }}: test.nop").apply().exits(0).state("p1");
    refuses(project.main("{{ salt['config.get']('site:key') }}: test.nop"), "does not follow");
}

#[test]
fn what_salt_or_the_trees_python_has_is_not_called_a_slip() {
    let project = project!();
    project
        .write("states/_states/mine.py", "def kept(name): pass")
        .write("states/_modules/site.py", "def port(): pass");
    refuses(
        project.main("a: npm.installed"),
        "saltern does not implement Salt's state `npm.installed`",
    );
    refuses(project.main("a: mine.kept"), "custom Python, at states/_states/mine.py:1");
    refuses(
        project.main("{{ salt['site.port']() if 'site.port' in salt else 80 }}: test.nop"),
        "custom Python",
    );
    project.write("states/_states/file.py", "def managed(name): pass");
    project.main(WRITES).apply().exits(0).says("saltern runs its built-in `file.managed`");
}

#[test]
fn a_pillar_source_that_fails_stops_the_run_and_a_review_takes_its_saved_answer() {
    let project = project!();
    project.main(WRITES);
    for (source, message) in [
        ("vault: path=x", "the `ext_pillar` source `vault`"),
        ("cmd_json: echo down >&2; exit 1", "down"),
        ("cmd_json: echo hunter2 | rev", "cannot read what"),
        ("cmd_yaml: 'true'", "returns nothing, not a map"),
    ] {
        refuses(project.write("master", format!("ext_pillar:\n  - {source}")), message);
    }
    project
        .write("master", "ext_pillar: [cmd_yaml: touch ran; cat data]")
        .write("data", "word: saved");
    project.main("{{ pillar.word }}: test.nop").run(&["check"]).says("has no saved answer");
    assert!(!project.exists("ran"));
    project.run(&["facts", "save", "facts", "--local"]).exits(0);
    project.sh("rm ran data");
    project.run(&["check", "--strict", "--facts", "facts"]).exits(0);
    assert!(!project.exists("ran"));

    project.write("data", "word: hunter22").write("saltern.yaml", "secrets: [word]");
    project.run(&["facts", "save", "facts", "--local"]).exits(0);
    assert_eq!(project.sh("grep -rl hunter22 facts || :"), "");
}

#[test]
fn later_states_see_the_pillar_afresh_after_a_refresh() {
    for refresh in [
        "test.nop: [reload_pillar: true]",
        "module.run: [saltutil.refresh_pillar: []]",
        "saltutil.sync_all: []",
    ] {
        let project = project!();
        project
            .write("saltern.yaml", "ext_pillar: [cmd_yaml: cat root/data]")
            .write("root/data", "{}");
        project.main(&format!(
            "{{{{ pillar.root }}}}/data: {{file.managed: [contents: 'word: new']}}\nrefresh:\n  {refresh}\n\
             after: {{file.managed: [name: {{{{ pillar.root }}}}/a, contents_pillar: word]}}"
        ));
        assert_eq!(project.dry_run().exits(0).state("after")["uncertain"], true);
        assert_eq!(project.apply().exits(0).state("refresh")["changed"], false);
        assert_eq!(project.read("root/a"), "new\n");
    }
}

#[test]
fn a_slot_is_checked_early_and_called_only_at_its_turn() {
    let project = project!();
    let with = |slot: &str| {
        project.main(&format!(
            "{{{{ pillar.root }}}}/a:\n  file.managed:\n    - contents: __slot__:{slot}"
        ))
    };
    refuses(with("salt:test.echo(a"), "this slot cannot be read");
    refuses(with("salt:test.ecko(a)"), "did you mean `test.echo`");
    refuses(with("salt:test.echo(txt=a)"), "has no argument `txt`");
    refuses(with("salt:file.remove(/a)"), "a slot may not call it");
    refuses(
        project.main("a: {test.nop: [unless: __slot__:salt:test.true()]}"),
        "cannot have a slot",
    );
    with("salt:cmd.run_all(true).nothing").apply().exits(1).says("has no `nothing`");
    with("salt:test.echo(a)").run(&["check", "--strict"]).exits(2);

    project.write("root/text", "__slot__:salt:test.echo(again)");
    with("salt:file.read({{ pillar.root }}/text)").apply().exits(0);
    assert_eq!(project.read("root/a"), "__slot__:salt:test.echo(again)\n");
    project.main(
        "tried:\n  test.configurable_test_state:\n    - changes: false\n    - retry: {attempts: 3, interval: 0}\n    \
         - result: __slot__:salt:cmd.run('cd {{ pillar.root }}; [ -e seen ] && echo true || echo false; touch seen')",
    );
    project.apply().exits(0).says("try 2 of 3");
}

#[test]
fn a_guard_that_calls_a_function_runs_its_command_once() {
    let project = project!();
    project.main("a:\n  test.succeed_with_changes:\n    - onlyif: [{fun: cmd.run, cmd: 'echo x | tee -a {{ pillar.root }}/log'}]");
    assert_eq!(project.apply().exits(0).changed(), ["a"]);
    assert_eq!(project.read("root/log"), "x\n");
}

#[test]
fn a_step_runs_the_states_modules_and_pillar_of_its_environment() {
    let project = project!();
    project
        .write("saltern.yaml", "environments: {v2: {states: v2/states, pillar_root: v2/pillar}}");
    for (folder, word) in [(".", "one"), ("v2", "two")] {
        let module = format!(
            "api: 2\nname: own\nversion: 1.0.0\nfunctions: {{word: {{script: answer {word}}}}}"
        );
        project.write(&format!("{folder}/states/_modules/own/module.yaml"), module);
        let sls = "{{ pillar.root }}/log: {file.append: [text: '{{ saltenv }} {{ salt.own.word() }} {{ pillar.word }}']}";
        project.write(&format!("{folder}/states/noted.sls"), sls);
        project.write(
            &format!("{folder}/pillar/top.sls"),
            format!("{}: {{'*': [data]}}", folder.replace('.', "base")),
        );
        project.write(&format!("{folder}/pillar/data.sls"), format!("word: {word}"));
    }
    project
        .write("v2/states/inner.sls", "b: {salt.state: [tgt: '*', sls: noted, pillarenv: base]}");
    project.main(
        "sync: {salt.runner: [name: saltutil.sync_all]}\nclear: {salt.runner: [name: cache.clear_all, tgt: '*']}\na: {salt.state: [tgt: '*', sls: noted, saltenv: v2]}\n\
         nested: {salt.runner: [name: state.orchestrate, mods: inner, saltenv: v2]}",
    );
    project.local(&["orchestrate", "main"]).exits(0);
    project.local(&["apply", "noted", "--pillarenv", "base"]).exits(0);
    assert_eq!(project.read("root/log"), "v2 two two\nv2 two one\nbase one one\n");
    project
        .local(&["apply", "noted", "--saltenv", "v2", "--format", "json"])
        .exits(0)
        .says("as it should be");
    project
        .local(&["apply", "noted", "--saltenv", "v3"])
        .exits(2)
        .says("there is no environment `v3`");
    refuses(
        project.main("/a: {file.managed: [source: 'salt://noted.sls?saltenv=v3']}"),
        "there is no environment `v3`",
    );

    project
        .main("{{ pillar.root }}/a: {file.managed: [source: 'salt://text?saltenv=v2']}")
        .write("v2/states/text", "old");
    project.write("states/top.sls", "base: {'*': [main]}").commit().write("v2/states/text", "new");
    project.run(&["diff", "HEAD", "--pillar", "{\"root\": \"/x\"}"]).says("+new");
}

#[test]
fn the_fleets_functions_answer_for_the_roster() {
    let project = project!();
    project.write("grains", "id: here").main(
        "a:\n  test.show_notification:\n    - text: \"{{ salt['saltutil.runner']('manage.up') }} {{ salt['minion.list']().minions }} \
         {{ salt['saltutil.cmd']('*', 'grains.get', kwarg={'key': 'id'}).here.ret }} {{ salt['random.get_str'](9, chars='x') | length }}\"",
    );
    project
        .local(&["apply", "main", "-v", "--grains", "grains"])
        .exits(0)
        .says("['here'] ['here'] here 9");
}
