//! `cmd`, `test` and the grains, on this machine.

use saltern_testkit::project;

#[test]
fn a_command_gets_its_settings_as_text() {
    let project = project!();
    project.write("root/-it's here/keep", "").main(
        r#"
show:
  cmd.run:
    - name: printf '%s|' "${PWD##*/}" "$A" "$(umask)" "${PATH%%:*}" "$(cat)"
    - cwd: {{ pillar.root }}/-it's here
    - env: [A: "$(touch x) 'é'"]
    - umask: 027
    - prepend_path: /first
    - stdin: a\nb
"#,
    );
    let changes = &project.apply().exits(0).state("show")["changes"];
    assert_eq!(changes["stdout"], "-it's here|$(touch x) 'é'|0027|/first|a\nb|");
}

#[test]
fn no_command_line_shows_the_command_or_its_variables() {
    let project = project!();
    project.main(
        "
look:
  cmd.run:
    - name: ': hunter-one; ! grep -ls \"hunter-[ot]\" /proc/[0-9]*/cmdline | grep .'
    - env: {PASSWORD: hunter-two}",
    );
    project.apply().exits(0);
}

#[test]
fn a_dry_run_runs_guards_and_no_command() {
    let project = project!();
    project.main(
        "
first: {cmd.run: [name: touch made, cwd: '{{ pillar.root }}', unless: test -e made]}
then: {cmd.wait: [name: touch also, cwd: '{{ pillar.root }}', watch: [first]]}",
    );
    assert_eq!(project.dry_run().exits(0).changed(), ["first", "then"]);
    assert!(!project.exists("root/made"));
    assert_eq!(project.apply().exits(0).changed(), ["first", "then"]);
    assert!(project.exists("root/also") && project.apply().changed().is_empty());
}

#[test]
fn each_way_to_fail_is_told_apart() {
    let project = project!();
    project.main(
        "
status: {cmd.run: [name: echo why >&2; exit 3]}
allowed: {cmd.run: [name: exit 3, success_retcodes: [3]]}
slow: {cmd.run: [name: sleep 600, timeout: 0.2]}
nowhere: {cmd.run: [name: 'true', cwd: /no/such/folder]}
garbled: {cmd.run: [name: echo all done, stateful: true]}
quiet: {cmd.run: [name: echo changed=no comment=fine, stateful: true]}",
    );
    let run = project.apply().exits(1);
    let results: Vec<_> = run.states().iter().map(|state| state["result"] == true).collect();
    assert_eq!(results, [false, true, false, false, false, true]);
    assert_eq!(run.changed(), ["status", "allowed", "slow", "garbled"]);
    assert_eq!(run.state("status")["changes"]["stderr"], "why");
    run.says("timed out after 0.2s").says("cannot enter `/no/such/folder`").says("name=value");
}

#[test]
fn output_is_bounded_and_can_be_hidden() {
    let project = project!();
    project.main(
        "
flood: {cmd.run: [name: yes | head -c 20000000]}
hidden: {cmd.run: [name: echo $((6 * 7)), hide_output: true]}",
    );
    let run = project.apply().exits(0);
    assert!(run.stdout.len() < 4 << 20 && run.state("flood")["changes"]["truncated"] == true);
    assert_eq!(run.state("hidden")["changes"]["stdout"], "");
}

#[test]
fn a_script_is_rendered_run_by_its_interpreter_and_removed() {
    let project = project!();
    project.write("states/s.sh", "#!/usr/bin/env sh\necho \"$0\"; echo {{ word }} \"$2\" $(cat)\n");
    project.main(
        "
s:
  cmd.script:
    - source: salt://s.sh
    - template: jinja
    - context: {word: hello}
    - args: one 'two words'
    - stdin: fed",
    );
    let state = project.apply().exits(0).state("s");
    let (path, said) = state["changes"]["stdout"].as_str().unwrap().split_once('\n').unwrap();
    assert_eq!(said, "hello two words fed");
    assert!(!std::path::Path::new(path).exists());
}

#[test]
fn templates_can_ask_the_host() {
    let project = project!();
    project.main(
        r#"
{% set answers = [
  salt['cmd.run']('echo a; echo b >&2').split(), salt['cmd.retcode']('exit 4'),
  salt['cmd.run']('echo $HOME', python_shell=False), salt['cmd.has_exec']('cd-nowhere'),
  salt['environ.get']('NO_SUCH', 'unset'), grains.kernel, grains.num_cpus > 0,
] %}
say: {test.show_notification: [text: "{{ answers }}"]}"#,
    );
    let expected = "[['a', 'b'], 4, '$HOME', False, 'unset', 'Linux', True]";
    assert_eq!(project.apply().exits(0).state("say")["comment"], expected);
}

#[test]
fn arguments_that_would_break_out_of_their_place_are_invalid_input() {
    let project = project!();
    project.main(
        r#"a: {cmd.run: [env: {A;B: 1}]}
b: {pkg.installed: [name: --purge]}
c: {user.present: [password: "x\nroot:y"]}
d: {cron.present: [minute: 60]}
e: {pkgrepo.managed: [name: deb http://example.test x main, key_ulr: x]}"#,
    );
    let expected: Vec<_> =
        (1..=5).map(|line| format!("states/main.sls:{line} invalid-argument")).collect();
    assert_eq!(project.dry_run().exits(2).findings(), expected);
}

#[test]
fn a_pillar_check_names_each_bad_key() {
    let project = project!();
    project.main("check: {test.check_pillar: [present: [root, app:port], listing: root]}");
    project.apply().exits(1).says("`app:port` is missing").says("`root` is text, not a list");
}
