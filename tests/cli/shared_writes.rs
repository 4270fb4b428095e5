//! States whose writes share a round trip must end as if each had gone alone.

use std::process::Command;

use saltern_testkit::{Run, Running, wait_until};

use crate::scratch::{Scratch, Setting};

const FOUR_FILES: &str = "
a: {file.managed: [name: ROOT/a, contents: new]}
b: {file.managed: [name: ROOT/b, contents: new]}
between: {file.directory: [name: ROOT]}
c: {file.managed: [name: ROOT/c, contents: new]}
last: {file.directory: [name: ROOT]}
";

/// An apply in which `program` runs `script` first, if its last argument ends in `/name`.
fn apply_with_hook(scratch: &Scratch, program: &str, name: &str, script: &str) -> Command {
    let hook = format!(
        "#!/bin/sh\nfor last; do :; done\ncase $last in */{name}) {script} ;; esac\n\
         exec /bin/{program} \"$@\"\n"
    );
    scratch.write(&format!("hooks/{program}"), hook);
    scratch.sh("chmod +x ../hooks/*");
    let mut command = scratch.command(&["apply", "main", "--local", "--format", "json"]);
    command.env("PATH", scratch.path("hooks"));
    command
}

/// Each state as its id and `changed`, `same`, `blocked` or `failed`.
fn fates(run: &Run) -> String {
    let fate = |state: &serde_json::Value| {
        let word = match (state["result"] == true, state["changed"] == true) {
            (true, true) => "changed",
            (true, false) => "same",
            _ if state["blocked"] == true => "blocked",
            _ => "failed",
        };
        format!("{} {word}", state["id"].as_str().unwrap())
    };
    run.states().iter().map(fate).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_write_that_fails_holds_back_what_depends_on_it_and_nothing_else() {
    // Only the host knows that a link's target can be too long.
    let playbook = format!(
        "
before: {{file.managed: [name: ROOT/before, contents: x]}}
bad: {{file.symlink: [name: ROOT/bad, target: {}]}}
needs: {{file.managed: [name: ROOT/needs, contents: x, require: [file: bad]]}}
follows: {{file.managed: [name: ROOT/follows, contents: x, onchanges: [file: bad]]}}
rescues: {{file.managed: [name: ROOT/rescues, contents: x, onfail: [file: bad]]}}
after: {{file.managed: [name: ROOT/after, contents: x, onchanges: [file: before]]}}
",
        "x/".repeat(3000)
    );
    for setting in Setting::shells().into_iter().chain([Setting::Unprivileged]) {
        let scratch = Scratch::with(setting, &playbook);
        assert_eq!(
            fates(&scratch.apply().exits(1).says("File name too long")),
            "before changed, bad failed, needs blocked, follows same, rescues changed, after changed"
        );
        assert_eq!(scratch.sh("ls -A"), "after\nbefore\nrescues\n");
    }
}

#[test]
fn failhard_leaves_later_files_alone_although_they_were_staged() {
    let scratch = Scratch::new(&FOUR_FILES.replace("ROOT/b,", "ROOT/b, failhard: true,"));
    let mut apply = apply_with_hook(&scratch, "mv", "b", "echo refused >&2; exit 1");
    let run = Run::from(apply.output().unwrap()).exits(1).says("/b: refused");
    assert_eq!(fates(&run), "a changed, b failed");
    assert_eq!(scratch.sh("ls -A"), "a\n");
}

#[test]
fn two_removals_do_not_share_a_command() {
    let scratch = Scratch::new(
        "{a: {file.absent: [name: ROOT/a]}, b: {file.absent: [name: ROOT/b, require: [file: a]]}}",
    );
    scratch.sh("touch a b");
    let run = Run::from(apply_with_hook(&scratch, "rm", "a", "exit 1").output().unwrap());
    assert_eq!(fates(&run.exits(1)), "a failed, b blocked");
    assert_eq!(scratch.sh("ls -A"), "a\nb\n");
}

#[test]
fn an_edit_is_made_again_if_its_file_changed_after_it_was_staged() {
    let scratch = Scratch::new(
        "
a: {file.managed: [name: ROOT/a, contents: new]}
one: {file.append: [name: ROOT/list, text: one]}
two: {file.append: [name: ROOT/list, text: two]}
",
    );
    scratch.sh("echo old >list");
    let mut apply = apply_with_hook(&scratch, "mv", "a", "echo theirs >>\"${last%/a}/list\"");
    let run = Run::from(apply.output().unwrap()).exits(0);
    assert_eq!(fates(&run), "a changed, one changed, two changed");
    assert_eq!(scratch.sh("ls -A; cat list"), "a\nlist\nold\ntheirs\none\ntwo\n");
}

#[test]
fn edits_in_a_row_replace_their_file_once_and_each_reports_its_own_diff() {
    let scratch = Scratch::new(
        "
one: {file.append: [name: ROOT/list, text: one]}
two: {file.append: [name: ROOT/list, text: two]}
",
    );
    scratch.sh("echo old >list");
    let mut apply = apply_with_hook(&scratch, "mv", "list", "echo renamed >>\"$last.log\"");
    let run = Run::from(apply.output().unwrap()).exits(0);
    assert!(run.state("two")["changes"]["diff"].as_str().unwrap().ends_with(" old\n one\n+two\n"));
    assert_eq!(scratch.sh("cat list list.log"), "old\none\ntwo\nrenamed\n");
}

const IN_DOUBT: &str = "a failed, b failed, between blocked, c failed";

#[test]
fn a_lost_host_leaves_every_write_of_the_round_trip_unknown() {
    let scratch = Scratch::new(FOUR_FILES);
    let run = Run::from(apply_with_hook(&scratch, "mv", "b", "kill -KILL 0").output().unwrap());
    let run = run.exits(1);
    assert_eq!(fates(&run), IN_DOUBT);
    assert!(run.state("c")["comment"].to_string().contains("the outcome is unknown"));
    assert_eq!(scratch.sh("ls; cat a"), "a\nnew\n");
}

#[test]
fn an_interrupt_does_the_same_and_leaves_nothing_staged() {
    let scratch = Scratch::new(FOUR_FILES);
    let running = Running::start(&mut apply_with_hook(&scratch, "mv", "b", "/bin/sleep 600"));
    wait_until("the first file", || scratch.exists("root/a"));
    running.signal("INT");
    assert_eq!(fates(&running.finish().exits(1).says("interrupted")), IN_DOUBT);
    assert_eq!(scratch.sh("ls -A"), "a\n");
}

#[test]
fn more_files_and_bytes_than_one_request_takes_arrive_exactly() {
    let scratch = Scratch::new(
        "
{% for mode in ['600', '640', '444', '755', '666', '2750'] * 25 %}
ROOT/{{ mode }}-{{ loop.index }}: {file.managed: [source: 'salt://bytes', mode: '{{ mode }}']}
{% endfor %}
",
    );
    let every_byte = b"-%s\\c'".iter().copied().chain((0..=255).flat_map(|byte| [byte, b'7']));
    scratch.write("states/bytes", every_byte.cycle().take(5000).collect::<Vec<_>>());
    assert_eq!(scratch.apply().exits(0).changed().len(), 150);
    scratch.stays().exits(0);
    assert_eq!(scratch.sh("ls -A | wc -l; cmp 444-3 ../states/bytes"), "150\n");
}
