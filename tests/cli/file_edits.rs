//! States that change a part of a file.

use crate::scratch::Scratch;

/// Each case is a state's function and arguments, the file before, and the file after.
#[track_caller]
fn assert_edits(cases: &[(&str, &str, &[u8], &[u8])]) {
    let state = |(index, (function, args, ..)): (usize, &(&str, &str, _, _))| {
        let module = if function.contains('.') { "" } else { "file." };
        format!("ROOT/{index}:\n  {module}{function}: [{args}]\n")
    };
    let scratch = Scratch::new(&cases.iter().enumerate().map(state).collect::<String>());
    for (index, (.., before, _)) in cases.iter().enumerate() {
        scratch.write(&format!("root/{index}"), before);
    }
    scratch.converge();
    for (index, (function, args, _, after)) in cases.iter().enumerate() {
        let found = std::fs::read(scratch.path(&format!("root/{index}"))).unwrap();
        assert_eq!(
            found.escape_ascii().to_string(),
            after.escape_ascii().to_string(),
            "{function} {args}"
        );
    }
}

#[test]
fn edits_keep_every_other_byte() {
    assert_edits(&[
        ("replace", "pattern: ^a, repl: b", b"a\r\n\xe9\r\nend", b"b\r\n\xe9\r\nend"),
        (
            "replace",
            "pattern: ^z, repl: new, append_if_not_found: true",
            b"a\r\nb",
            b"a\r\nb\r\nnew\r\n",
        ),
        ("append", "text: new", b"\xff\r\nb", b"\xff\r\nb\r\nnew\r\n"),
        ("prepend", "text: new", b"a\r\nb", b"new\r\na\r\nb"),
        ("line", "mode: ensure, content: new, after: b", b"a\r\nb", b"a\r\nb\r\nnew"),
        ("line", "mode: delete, match: ^a$", b"a\r\nb\n\xe9", b"b\n\xe9"),
        ("keyvalue", "key: k, value: 2", b"k=1\r\nz", b"k=2\r\nz"),
        ("comment", "regex: ^a$", b"a\r\nab", b"#a\r\nab"),
        (
            "blockreplace",
            "marker_start: S, marker_end: E, content: x",
            b"S\r\no\r\nE",
            b"S\r\nx\r\nE",
        ),
    ]);
}

#[test]
fn replace_follows_python() {
    assert_edits(&[
        ("replace", r"pattern: '^(?P<k>p) = \d+', repl: '\g<k>=$1\t'", b"p = 1\n", b"p=$1\t\n"),
        ("replace", r"pattern: x, repl: 'C:\d', backslash_literal: true", b"x\n", b"C:\\d\n"),
        ("replace", "pattern: 'A.B', repl: c, flags: [IGNORECASE, DOTALL]", b"a\nb\n", b"c\n"),
        ("replace", "pattern: '^v .*', repl: v 1.30", b"v 1\n", b"v 1.30\n"),
        (
            "replace",
            "pattern: z, repl: y, not_found_content: top, prepend_if_not_found: true",
            b"a\n",
            b"top\na\n",
        ),
    ]);
}

#[test]
fn line_finds_its_place_and_its_indentation() {
    assert_edits(&[
        ("line", "mode: ensure, content: b, after: a", b"  a\nc\n", b"  a\n  b\nc\n"),
        ("line", "mode: ensure, content: b, before: c, indent: false", b"  a\nc\n", b"  a\nb\nc\n"),
        ("line", "mode: ensure, content: x, after: a, before: c", b"a\nb\nc\n", b"a\nx\nc\n"),
        ("line", "mode: insert, content: x, before: a", b"a\n", b"x\na\n"),
        ("line", "mode: replace, content: 'f(2)', match: 'f('", b"\tf(1)\n", b"\tf(2)\n"),
        ("line", "mode: delete, match: ^old", b"old 1\nnew\nold 2\n", b"new\n"),
    ]);
}

#[test]
fn text_that_is_there_is_not_added_again() {
    assert_edits(&[
        ("append", "text: [a = 1, b]", b"  a=1 \nbb\n", b"  a=1 \nbb\nb\n"),
        ("append", "text: 'a  (b', ignore_whitespace: false", b"a (b\n", b"a (b\na  (b\n"),
        ("prepend", "text: [h], header: true", b"a\nh\n", b"h\na\nh\n"),
    ]);
}

#[test]
fn blocks_keys_and_comments() {
    let markers = "marker_start: '# S', marker_end: '# E', content: x";
    assert_edits(&[
        (
            "blockreplace",
            &format!("{markers}, insert_after_match: ^a"),
            b"a\nb\n",
            b"a\n# S\nx\n# E\nb\n",
        ),
        (
            "blockreplace",
            &format!("{markers}, append_if_not_found: true"),
            b"a",
            b"a\n# S\nx\n# E\n",
        ),
        (
            "keyvalue",
            "key: k, value: 1.30, uncomment: '# '",
            b"# k=1\nk=2\nkk=3\n",
            b"k=1.30\nkk=3\n",
        ),
        ("keyvalue", "key: k, value: 3, count: -1", b"k=1\nk=2\n", b"k=3\nk=3\n"),
        (
            "keyvalue",
            "key: K, value: 'ON', key_ignore_case: true, value_ignore_case: true",
            b"k=on\n",
            b"k=on\n",
        ),
        ("comment", "regex: '.*swap'", b"# a swap\nb swap\n", b"# a swap\n#b swap\n"),
        ("uncomment", "regex: '(?i)^PORT'", b"#port 22\n", b"port 22\n"),
    ]);
}

#[test]
fn an_edit_keeps_the_link_and_the_mode_and_backs_up_the_real_file() {
    let scratch = Scratch::new("ROOT/link:\n  file.replace: [pattern: old, repl: new]");
    scratch.sh("echo old >real; chmod 640 real; ln -s real link");
    let diff = scratch.converge().states()[0]["changes"]["diff"].to_string();
    assert!(diff.ends_with(r#"@@ -1 +1 @@\n-old\n+new\n""#), "{diff}");
    assert_eq!(scratch.sh("readlink link; cat real real.bak"), "real\nnew\nold\n");
    assert_eq!((scratch.mode("root/real"), scratch.mode("root/real.bak")), (0o640, 0o640));
}

#[test]
fn an_edit_that_cannot_be_made_says_why_and_writes_nothing() {
    let scratch = Scratch::new(
        "a: {file.line: [name: ROOT/f, mode: ensure, content: x, after: dup]}
b: {file.blockreplace: [name: ROOT/f, marker_start: dup, marker_end: never]}
c: {file.comment: [name: ROOT/f, regex: absent]}
d: {file.append: [name: ROOT/binary, text: x]}",
    );
    scratch.write("root/f", "dup\ndup\n").write("root/binary", "\0");
    let run = scratch.stays().exits(1).says("matches 2 lines").says("closes the block at line 1");
    run.says("no line matches `absent`").says("not a text file");
}

#[test]
fn a_file_that_moves_under_an_edit_is_read_again() {
    // The guard stands in for another program, which writes after the file was fetched.
    let scratch =
        Scratch::new("ROOT/f:\n  file.append: [text: ours, onlyif: echo theirs >>ROOT/f]");
    scratch.write("root/f", "old\n");
    scratch.apply().exits(0);
    let text = scratch.read("root/f");
    assert!(text.starts_with("old\ntheirs\n") && text.ends_with("ours\n"), "{text}");
}

#[test]
fn the_dry_run_shows_an_edit_and_the_restart_that_follows() {
    let scratch = Scratch::new(
        "config: {file.replace: [name: ROOT/conf, pattern: '80', repl: '443']}
restart: {cmd.run: [name: touch ROOT/restarted, onchanges: [file: config]]}",
    );
    scratch.write("root/conf", "port 80\n");
    assert_eq!(scratch.dry_run().exits(0).says("+port 443").changed(), ["config", "restart"]);
}

#[test]
fn accumulated_text_reaches_blocks_and_templates() {
    let scratch = Scratch::new(
        "one: {file.accumulated: [filename: ROOT/f, text: [a, b], require_in: [file: ROOT/f]]}
ROOT/f: {file.blockreplace: [marker_start: S, marker_end: E]}
two: {file.accumulated: [filename: ROOT/t, text: c, require_in: [file: ROOT/t]]}
ROOT/t: {file.managed: [source: 'salt://t', template: jinja]}",
    );
    scratch.write("root/f", "S\nE\n").write("states/t", "{{ accumulator.two[0] }}\n");
    scratch.converge();
    assert_eq!(scratch.sh("cat f t"), "S\na\nb\nE\nc\n");
}

#[test]
fn ini_states_touch_only_their_own_lines() {
    let set = "ini.options_present";
    assert_edits(&[
        (
            set,
            "sections: {b: {k: 2}}",
            b"[a]\r\nk=1\r\n[b]\r\nk=1",
            b"[a]\r\nk=1\r\n[b]\r\nk = 2\r\n",
        ),
        (
            set,
            "sections: {a: {k: 1, v: 1.30}}",
            b"[a]\nk=1\n\n[b]\n",
            b"[a]\nk=1\nv = 1.30\n\n[b]\n",
        ),
        (set, "sections: {a: {k: 2}}, no_spaces: true", b"[a]\n#k=1\n#j=1\n", b"[a]\nk=2\n#j=1\n"),
        (set, "sections: {top: x, b: {k: 1}}", b"[a]\n", b"top = x\n[a]\n\n[b]\nk = 1\n"),
        (set, "sections: {a: {k: 2}}", b"[a]\nk = 1\n  j = more\nk = 3\n", b"[a]\nk = 2\n"),
        (set, "sections: {a: {j: 2}}", b"[a]\n\tk = 1\n", b"[a]\n\tk = 1\n\tj = 2\n"),
        (set, "sections: {Port: 2}, separator: ' '", b"Port\t1\nX y z\n", b"Port 2\nX y z\n"),
        (
            set,
            "sections: {a: {k: 1}}, strict: true",
            b"t=0\n[a]\n; why\nj=1\nk=1\n[b]\nk=1\n",
            b"[a]\n; why\nk=1\n",
        ),
        (
            "ini.options_absent",
            "sections: {a: [k], t: null}",
            b"t=0\n[a]\nk=1\n[b]\nk=1\n",
            b"[a]\n[b]\nk=1\n",
        ),
        ("ini.sections_present", "sections: [a, b]", b"[a]\nk=1", b"[a]\nk=1\n\n[b]\n"),
        ("ini.sections_absent", "sections: [a]", b"[a]\nk=1\n\n[b]\nk=1\n", b"[b]\nk=1\n"),
    ]);
    let scratch =
        Scratch::new("ROOT/new: {ini.options_present: [sections: {a: {k: \"1\\nj = 2\"}}]}");
    scratch.saltern(&["apply", "main"]).exits(1).says("would not be read back");
    assert!(!scratch.exists("root/new"));
}
