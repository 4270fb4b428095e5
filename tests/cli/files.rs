//! States that own a whole file, link or folder.

use serde_json::json;

use crate::scratch::{Scratch, Setting};

#[test]
fn the_dry_run_sees_what_earlier_states_would_make() {
    let scratch = Scratch::new(
        "folder: {file.directory: [name: ROOT/app]}
file: {file.managed: [name: ROOT/app/conf, contents: one]}
line: {file.append: [name: ROOT/app/conf, text: two]}",
    );
    assert_eq!(scratch.dry_run().exits(0).changed(), ["folder", "file", "line"]);
    scratch.apply_as_predicted().exits(0);
    assert_eq!(scratch.read("root/app/conf"), "one\ntwo\n");
}

#[test]
fn the_dry_run_sees_through_a_link_and_a_move_that_are_yet_to_be_made() {
    let scratch = Scratch::new(
        "move: {file.rename: [name: ROOT/releases/2, source: ROOT/staged, makedirs: true]}
link: {file.symlink: [name: ROOT/current, target: releases/2]}
edit: {file.replace: [name: ROOT/current/../2/conf, pattern: old, repl: new]}",
    );
    scratch.write("root/staged/conf", "old\n");
    scratch.converge().says("+new");
}

#[test]
fn any_name_stays_text() {
    for setting in Setting::shells() {
        let names =
            ["-rf", "a b", "it's \"q\"", "$(touch x)`y`", "new\nline", "back\\slash", "é*", "a: b"];
        let states = names.map(|name| {
            let [file, link] = ["f", "l"].map(|folder| json!(format!("ROOT/{folder}/{name}")));
            let text = json!(name);
            format!(
                "{file}: {{file.managed: [contents: {text}, makedirs: true, mode: 640]}}\n\
                 {link}: {{file.symlink: [target: {text}, makedirs: true]}}\n"
            )
        });
        let scratch = Scratch::with(setting, &states.concat());
        scratch.converge();
        for name in names {
            assert_eq!(scratch.read(&format!("root/f/{name}")), format!("{name}\n"));
        }
        scratch.sh("touch f/\"$(printf 'not utf-8 \\351')\"");
        scratch.playbook("ROOT/f: {file.directory: [clean: true]}").converge();
        assert_eq!(scratch.sh("ls -A . f"), ".:\nf\nl\n\nf:\n");
    }
}

#[test]
fn what_cannot_be_read_is_never_taken_for_missing() {
    let scratch = Scratch::with(
        Setting::Unprivileged,
        "a: {file.absent: [name: ROOT/closed/x]}
b: {file.missing: [name: ROOT/closed/x]}
c: {file.append: [name: ROOT/secret, text: x]}
d: {file.managed: [name: ROOT/read-only/x]}
e: {file.managed: [name: ROOT/theirs, user: root]}",
    );
    scratch.sh(
        "mkdir closed read-only; touch closed/x secret; chmod 0 closed secret; chmod 555 read-only",
    );
    let run = scratch.hand_over().apply_as_predicted().exits(1).says("sudo: true");
    for state in run.states() {
        assert!(state["comment"].as_str().unwrap().contains("ermission denied"), "{state}");
    }
    scratch.sh("chmod 700 closed");
}

#[test]
fn a_file_in_a_folder_that_is_closed_to_us_is_rewritten_in_place() {
    let scratch = Scratch::with(Setting::Unprivileged, "ROOT/d/f: {file.managed: [contents: new]}");
    let inode = scratch.sh("mkdir d; echo old >d/f; chmod 555 d; ls -i d");
    scratch.hand_over().converge();
    assert_eq!(scratch.sh("ls -i d; cat d/f; chmod 755 d"), inode + "new\n");
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new(
        "ROOT/f: {file.managed: [contents: new, check_cmd: 'echo bad syntax; false']}",
    );
    scratch.write("root/f", "old\n");
    assert_eq!(scratch.dry_run().states()[0]["uncertain"], true);
    scratch.apply().exits(1).says("check_cmd refused").says("bad syntax");
    assert_eq!(scratch.sh("ls -A; cat f"), "f\nold\n");
}

#[test]
fn the_new_file_is_private_until_it_is_in_place() {
    let scratch = Scratch::new(
        "ROOT/a: {file.managed: [contents: x, mode: 4755, check_cmd: stat -c %a >ROOT/seen]}
ROOT/b: {file.managed: [contents: x, check_cmd: ls >>ROOT/seen, tmp_ext: .conf]}",
    );
    scratch.apply().exits(0);
    let seen = scratch.read("root/seen");
    assert!(seen.starts_with("600\n") && seen.ends_with(".conf\n"), "{seen}");
    assert_eq!(scratch.mode("root/a"), 0o4755);
}

#[test]
fn binary_large_and_secret_files_have_no_diff() {
    let scratch = Scratch::new(
        "binary: {file.managed: [name: ROOT/binary, source: 'salt://binary', mode: keep]}
large: {file.managed: [name: ROOT/large, source: 'salt://large']}
hidden: {file.managed: [name: ROOT/hidden, contents: hunter2, show_changes: false]}
key: {file.managed: [name: ROOT/key, contents: hunter2, mode: 600]}",
    );
    scratch.write("states/binary", b"\0\xff").write("states/large", "hunter2\n".repeat(150_000));
    scratch.sh("chmod 750 ../states/binary");
    let run = scratch.converge().says("binary, not shown").says("too large");
    assert!(!run.output().contains("hunter2"));
    scratch.sh("cmp binary ../states/binary && cmp large ../states/large");
    assert_eq!(scratch.mode("root/binary"), 0o750);
}

#[test]
fn mistakes_are_found_before_anything_is_written() {
    let scratch = Scratch::new(
        "ROOT/first: {file.managed: []}
ROOT/a: {file.managed: [source: 'salt://motd.jinj']}
ROOT/b: {file.managed: [source: 'salt://motd.jinja', template: jinja]}
ROOT/c: {file.managed: [source: 'https://example.test/x']}
ROOT/d: {file.managed: [contents_pillar: 'no:key']}
ROOT/e: {file.replace: [pattern: '(', repl: x]}
relative: {file.directory: []}
/: {file.absent: []}
ROOT/f: {file.managed: [selinux: {setype: etc_t}]}",
    );
    scratch.write("states/motd.jinja", "\n{{ nothing }}");
    let run = scratch.apply().exits(2).says("did you mean `salt://motd.jinja`?");
    let mut places: Vec<_> =
        run.findings().iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect();
    places.sort();
    let lines = [2, 4, 5, 6, 7, 8, 9].map(|line| format!("states/main.sls:{line}"));
    assert_eq!(places, [&lines[..], &["states/motd.jinja:2".into()]].concat());
    assert!(!scratch.exists("root/first"));
}

#[test]
fn a_backup_keeps_the_old_file() {
    let scratch = Scratch::new("ROOT/f: {file.managed: [contents: new, backup: minion]}");
    scratch.write("root/f", "old\n");
    scratch.converge();
    assert_eq!(scratch.sh("cat ../home/.local/state/saltern/backups$PWD/f_*"), "old\n");
}

#[test]
fn clean_spares_what_is_required_or_excluded() {
    let scratch = Scratch::new(
        "ROOT/d/sub/kept: {file.managed: [makedirs: true]}
tree: {file.recurse: [name: ROOT/d, source: 'salt://tree']}
clean:
  file.directory:
    - name: ROOT/d
    - clean: true
    - exclude_pat: 'E@\\.local$'
    - require: [file: ROOT/d/sub/kept, file: tree]",
    );
    scratch.write("states/tree/copied", "").write("root/outside/safe", "");
    scratch.sh("mkdir -p d/sub d/old d/mixed; touch d/sub/x d/old/x d/mixed/x d/mixed/a.local");
    scratch.link("root/d/link", "../outside").converge();
    assert_eq!(
        scratch.sh("find * -type f | sort"),
        "d/copied\nd/mixed/a.local\nd/sub/kept\noutside/safe\n"
    );
}

#[test]
fn recursion_stops_at_its_depth_and_at_links() {
    let scratch = Scratch::new(
        "ROOT/d: {file.directory: [dir_mode: 700, file_mode: 600, recurse: [mode], max_depth: 1]}",
    );
    scratch.sh("umask 022; mkdir -p d/sub; touch outside d/f d/sub/f; ln -s ../outside d/link");
    scratch.converge();
    assert_eq!(scratch.sh("stat -c %a d d/f d/sub d/sub/f outside"), "700\n600\n700\n644\n644\n");
}

#[test]
fn recurse_can_keep_links_and_empty_folders() {
    let scratch = Scratch::new(
        "ROOT/d: {file.recurse: [source: 'salt://tree/', keep_symlinks: true, include_empty: true, maxdepth: 1]}",
    );
    scratch.write("states/tree/a/file", "x").write("states/tree/a/b/deep", "x");
    scratch.sh("mkdir ../states/tree/empty; ln -s a/file ../states/tree/link");
    scratch.converge();
    assert_eq!(
        scratch.sh("find d | sort; readlink d/link"),
        "d\nd/a\nd/a/b\nd/a/file\nd/empty\nd/link\na/file\n"
    );
}

#[test]
fn what_is_in_the_way_is_moved_only_on_request() {
    let scratch = Scratch::new("ROOT/d: {file.symlink: [target: /new]}");
    scratch.write("root/d/data", "x");
    scratch.stays().exits(1).says("is a folder, not a link");
    scratch.playbook("ROOT/d: {file.symlink: [target: /new, backupname: d.old]}").converge();
    scratch.playbook("ROOT/d: {file.symlink: [target: .]}").converge();
    assert_eq!(scratch.sh("readlink d; cat d.old/data"), ".\nx");
}

#[test]
fn a_forced_copy_or_move_never_destroys_its_source() {
    let scratch = Scratch::new(
        "a: {file.copy: [name: ROOT/d, source: ROOT/d/f, force: true]}
b: {file.rename: [name: ROOT/d, source: ROOT/d/f, force: true]}
c: {file.rename: [name: ROOT/d/f, source: ROOT/d/f, force: true]}",
    );
    scratch.write("root/d/f", "x");
    scratch.stays().exits(1).says("would remove the source");
}

#[test]
fn touch_sets_times_only_when_asked_or_triggered() {
    let scratch = Scratch::new(
        "dated: {file.touch: [name: ROOT/dated, mtime: 1000]}
plain: {file.touch: [name: ROOT/plain]}
reload: {file.touch: [name: ROOT/reload, onchanges: [file: dated]]}",
    );
    scratch.sh("touch -d @5 plain reload");
    assert_eq!(scratch.converge().changed(), ["dated", "reload"]);
    assert_eq!(scratch.sh("stat -c %Y dated plain"), "1000\n5\n");
}

#[test]
fn functions_answer_templates_and_guards_and_write_through_module_run() {
    let scratch = Scratch::new(
        "{% set f = salt['file.join']('ROOT', 'd', 'f') %}
~/answers:
  file.managed:
    - contents:
      - '{{ salt['file.file_exists'](f) }} {{ salt['file.directory_exists'](f) }} {{ salt['file.get_mode'](f) }}'
      - '{{ salt['file.read'](f) }} {{ salt['file.search'](f, '^a.c$') }} {{ salt['file.stats'](f).size }}'
      - '{{ salt['file.get_hash'](f, 'md5') }} {{ salt['file.readlink']('ROOT/l') }}'
      - '{{ salt['file.find']('ROOT/*', type='f', print='name') | join(' ') }}'
    - onlyif: [{fun: file.contains, path: {{ f }}, text: b}]
made: {module.run: [file.mkdir: [dir_path: ROOT/x/y]]}",
    );
    scratch.sh("mkdir d; printf abc >d/f; chmod 640 d/f; ln -s away l");
    scratch.dry_run().exits(0);
    scratch.apply().exits(0);
    let answers = "True False 0640\nabc True 3\n900150983cd24fb0d6963f7d28e17f72 away\nf\n";
    assert_eq!(scratch.read("home/answers"), answers);
    assert!(scratch.exists("root/x/y"));
}

#[test]
fn serialize_merges_and_leaves_a_file_that_has_the_data_alone() {
    let scratch = Scratch::new(
        "ROOT/a: {file.serialize: [dataset: {log: {level: 'off'}}, merge_if_exists: true]}
ROOT/b: {file.serialize: [dataset: {n: 1}, merge_if_exists: true]}
ROOT/c: {file.serialize: [dataset: {z: 1, a: é}, formatter: json, serializer_opts: [indent: null]]}",
    );
    scratch.write("root/a", "log: {file: x}\n").write("root/b", "n: 1 # kept\n");
    scratch.converge();
    let texts = "log:\n  file: x\n  level: 'off'\nn: 1 # kept\n{\"a\": \"é\", \"z\": 1}\n";
    assert_eq!(scratch.sh("cat a b c"), texts);
}
