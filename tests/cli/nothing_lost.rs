//! An edit changes only what it names, and nothing old goes before the new is whole.

use std::fs;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::scratch::{Scratch, Setting};

/// `user::rw- user:65534:rw- group::--- mask::rw- other::---`, as the kernel stores it.
fn acl() -> Vec<u8> {
    let entries = [(1_u16, 6_u16, -1_i32), (2, 6, 65534), (4, 0, -1), (16, 6, -1), (32, 0, -1)];
    let entry = |(tag, allowed, id): (u16, u16, i32)| {
        [&tag.to_le_bytes()[..], &allowed.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2_u32.to_le_bytes().to_vec(), entries.map(entry).concat()].concat()
}

const EDITS: [&str; 9] = [
    "file.replace: [pattern: level=1, repl: level=2, backup: false]",
    "file.append: [text: more]",
    "file.prepend: [text: more]",
    "file.line: [mode: replace, match: level, content: level=2]",
    "file.keyvalue: [key: level, value: 2]",
    "file.comment: [regex: ^level, backup: false]",
    "file.blockreplace: [content: more, append_if_not_found: true, backup: false]",
    "ini.options_present: [sections: {web: {port: 80}}]",
    "file.managed: [contents: level=2]",
];

#[test]
fn every_edit_keeps_an_acl_and_extended_attributes() {
    let kept = [("system.posix_acl_access", acl()), ("user.note", b"mine".to_vec())];
    for edit in EDITS {
        let scratch = Scratch::new(&format!("ROOT/conf: {{{edit}}}"));
        let path = scratch.write("root/conf", "level=1\n").path("root/conf");
        kept.iter()
            .for_each(|(name, value)| setxattr(&path, *name, value, XattrFlags::empty()).unwrap());
        assert_eq!(scratch.converge().changed().len(), 1);
        for (name, value) in &kept {
            let mut buffer = [0; 100];
            let length = getxattr(&path, *name, &mut buffer)
                .unwrap_or_else(|_| panic!("{edit} lost {name}"));
            assert_eq!(&buffer[..length], value, "{edit}");
        }
    }
}

#[test]
fn a_hard_link_follows_an_edit_and_is_not_parted_in_silence() {
    for (setting, edit) in Setting::shells().into_iter().flat_map(|it| EDITS.map(|edit| (it, edit)))
    {
        let scratch = Scratch::with(setting, &format!("ROOT/conf: {{{edit}}}"));
        scratch.sh("echo level=1 >conf; ln conf other");
        let run = scratch.converge();
        if edit.starts_with("file.managed") {
            run.says("hard link");
        } else {
            assert_eq!(scratch.read("root/other"), scratch.read("root/conf"), "{edit}");
        }
    }
}

#[test]
fn an_ini_header_with_a_comment_starts_a_section() {
    let scratch = Scratch::new(
        "ROOT/set: {ini.options_present: [sections: {web: {port: 8080}}]}
ROOT/drop: {ini.sections_absent: [sections: [web]]}",
    );
    let database = "[db] ; the main database\nport = 5432\n";
    for name in ["root/set", "root/drop"] {
        scratch.write(name, format!("[web]\nport = 80\n\n{database}"));
    }
    scratch.converge();
    assert_eq!(scratch.read("root/set"), format!("[web]\nport = 8080\n\n{database}"));
    assert_eq!(scratch.read("root/drop"), database);
}

#[test]
fn a_merge_keeps_the_spelling_of_other_values() {
    let merge = |name| {
        format!(
            "ROOT/{name}: {{file.serialize: [serializer: {name}, merge_if_exists: true, dataset: {{added: 1}}]}}\n"
        )
    };
    let scratch = Scratch::new(&(merge("yaml") + &merge("json")));
    let yaml = "# mine\ndefaultMode: 0644\nminor: 1.30\nat: 22:30\nswitch: on\n";
    scratch
        .write("root/yaml", yaml)
        .write("root/json", r#"{"minor": 1.30, "id": 12345678901234567890123}"#);
    scratch.converge();
    assert_eq!(scratch.read("root/yaml"), format!("{yaml}added: 1\n"));
    let json = scratch.read("root/json");
    assert!(json.contains("1.30") && json.contains("12345678901234567890123"), "{json}");
}

#[test]
fn a_block_leaves_one_with_longer_markers_alone() {
    let block = |id, port| {
        format!(
            "{id}: {{file.blockreplace: [name: ROOT/apps, marker_start: '# start {id}', marker_end: '# end {id}', content: port {port}, append_if_not_found: true]}}\n"
        )
    };
    let scratch = Scratch::new(&(block("app10", 8010) + &block("app1", 8001)));
    scratch.write("root/apps", "top\n");
    scratch.converge();
    assert_eq!(scratch.sh("grep ^port apps"), "port 8010\nport 8001\n");
}

#[test]
fn two_states_for_one_block_or_key_draw_a_warning() {
    let edits = [
        "file.blockreplace: [name: ROOT/conf, content: VALUE, append_if_not_found: true]",
        "file.keyvalue: [name: ROOT/conf, key: level, value: VALUE]",
        "ini.options_present: [name: ROOT/conf, sections: {web: {port: VALUE}}]",
    ];
    for edit in edits {
        let [one, two] =
            ["one", "two"].map(|id| format!("{id}: {{{}}}\n", edit.replace("VALUE", id)));
        let scratch = Scratch::new(&(one + &two));
        scratch.write("root/conf", "level=1\n");
        assert_eq!(scratch.dry_run().findings(), ["states/main.sls:2 overlapping-edits"], "{edit}");
    }
}

#[test]
fn a_pattern_that_looks_behind_works_on_ten_megabytes() {
    let scratch =
        Scratch::new("ROOT/big: {file.replace: [pattern: '(?<!#)old', repl: new, backup: false]}");
    let filler = "entry with some more words\n".repeat(390_000);
    scratch.write("root/big", format!("{filler}#old=0\nold=1\n"));
    scratch.apply().exits(0);
    assert_eq!(scratch.sh("tail -n 2 big"), "#old=0\nnew=1\n");
}

#[test]
fn an_archive_that_does_not_unpack_leaves_the_old_tree() {
    for (setting, flag) in
        Setting::shells().into_iter().flat_map(|it| [(it, "clean"), (it, "force")])
    {
        let sls = format!(
            "ROOT/opt: {{archive.extracted: [source: ROOT/app.tar, {flag}: true, overwrite: true]}}"
        );
        let scratch = Scratch::with(setting, &sls);
        scratch.sh("mkdir -p opt/app app; echo old >opt/app/run; echo new >app/run; seq 99999 >app/z; tar -cf whole app/run app/z");
        let whole = fs::read(scratch.path("root/whole")).unwrap();
        scratch.write("root/app.tar", &whole[..whole.len() / 2]);
        scratch.apply().exits(1);
        assert_eq!(scratch.sh("cd opt; find . -type f; cat app/run"), "./app/run\nold\n");
    }
}
