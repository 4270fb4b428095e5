//! `saltern lsp`, in a real Neovim that is set up as the manual says.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use saltern_testkit::{Project, Run, project, tool};
use serde_json::{Value, json};

use crate::check::{Mistake, shipped};

const MANUAL: &str = include_str!("../../docs/editors.md");

fn in_neovim(project: &Project, steps: &[Value]) -> Vec<Value> {
    let setup = MANUAL.split("```lua\n").nth(1).unwrap().split("```").next().unwrap();
    project.write("home/setup.lua", setup).write("home/steps.json", json!(steps).to_string());
    project.write("home/editor.lua", include_str!("editor.lua"));
    let path = format!(
        "{}:{}",
        project.binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut neovim = Command::new(tool("neovim", "nvim"));
    neovim
        .args(["--clean", "--headless", "-n", "-l", "home/editor.lua"])
        .current_dir(project.folder());
    neovim.envs([
        ("PATH", path.as_str()),
        ("STEPS", "home/steps.json"),
        ("SETUP", "home/setup.lua"),
    ]);
    let run = Run::from(neovim.env("HOME", project.path("home")).output().unwrap()).exits(0);
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_shows_each_seeded_mistake_at_its_line_in_an_unsaved_buffer() {
    let (project, mistakes) = (shipped(), Mistake::all());
    project.write(".gitignore", "home\n").commit();
    let step =
        |mistake: &Mistake| json!({"file": mistake.file, "edits": mistake.edits(&project).0});
    let mut steps: Vec<_> = mistakes.iter().map(step).collect();
    steps.push(json!({"file": mistakes.last().unwrap().file, "edits": []}));
    let answers = in_neovim(&project, &steps);
    for (mistake, answer) in mistakes.iter().zip(&answers) {
        let is_it =
            |it: &Value| it["code"] == *mistake.code && it["line"] == mistake.edits(&project).1;
        assert!(
            answer["findings"].as_array().unwrap().iter().any(is_it),
            "{}: {answer}",
            mistake.kind
        );
    }
    assert_eq!(answers[mistakes.len()]["findings"], json!([]));
    assert_eq!(project.sh("git status --porcelain"), "");
}

const WEB: &str = "\
{% from 'web/map.jinja' import port %}
include:
  - .base
conf:
  file.managed:
    - name: /etc/é😀-{{ grains['os'] | lower }}
    - source: salt://web/conf
    - mode: {{ salt['pillar.get']('web:mode') | json }}
    - require:
      - pkg: nginx
{% if pillar.web.password == port %}
never: test.nop
{% endif %}
other:
  test.nop:
    - name: \"{{ salt['cmd.run']('touch ran') }}\"
";

#[test]
#[ignore = "needs Neovim"]
fn neovim_completes_explains_jumps_dims_and_fixes() {
    let (project, file) = (project!(), "states/web/init.sls");
    let text = WEB.split("other:").next().unwrap();
    project
        .write(file, WEB)
        .write("states/web/conf", "")
        .write("states/web/map.jinja", "{% set port = 80 %}");
    project
        .write("states/web/base.sls", "\n{{ 'nginx' }}:\n  pkg.installed\n")
        .write("states/top.sls", "base: {'*': [web]}");
    project
        .write("pillar/top.sls", "base: {'*': [web]}")
        .write("pillar/web.sls", "web:\n  mode: 0640\n  password: hunter22\n");
    project.write("saltern.yaml", "secrets: [web:password]\nroster_command: touch ran\n");
    // The cursor stands after the first text on that line.
    let cases = [
        ("completion", 3, "- ", "web.base"),
        ("completion", 5, "file.man", "file.managed"),
        ("completion", 8, "- m", "makedirs"),
        ("completion", 9, "- req", "require_in"),
        ("completion", 10, "pkg: ", "\"conf\""),
        ("completion", 7, "salt://web/c", "web/conf"),
        ("completion", 8, "salt['pillar.g", "pillar.get"),
        ("completion", 8, "('web:", "web:password"),
        ("completion", 11, "pillar.web.", "web.mode"),
        ("completion", 6, "| low", "lower"),
        ("hover", 5, "file.man", "makedirs"),
        ("hover", 8, "- mo", "mode ("),
        ("hover", 9, "- req", "Runs after these states"),
        ("hover", 6, "grains[", "'debian'"),
        ("hover", 6, "grains[", "'rocky'"),
        ("hover", 8, "('web:m", "web:mode = 0640 (pillar/web.sls:2)"),
        ("hover", 11, "pillar.web.pass", "********"),
        ("hover", 11, "== po", ": False"),
        ("definition", 1, "'web/m", "states/web/map.jinja"),
        ("definition", 3, ".ba", "states/web/base.sls"),
        ("definition", 7, "salt://w", "states/web/conf"),
        ("definition", 8, "('web:m", "pillar/web.sls"),
        ("definition", 10, "pkg: ng", "states/web/base.sls"),
    ];
    let mut steps = vec![json!({"file": file}), json!({"file": file, "edits": [[file, text]]})];
    steps.extend(cases.map(|(ask, line, before, _)| {
        let own = text.lines().nth(line - 1).unwrap();
        let column = own[..own.find(before).unwrap() + before.len()].encode_utf16().count();
        json!({"file": file, "ask": ask, "line": line, "column": column})
    }));
    for (line, old, new) in
        [(5, "file.managed", "file.mangaed"), (6, "lower", "lowre"), (10, "nginx", "ngnix")]
    {
        steps.push(json!({"file": file, "edits": [[file, text.replace(old, new)]], "fix": line}));
    }
    let lookup = "{% set a = salt['cmd.run']('touch ran') %}";
    steps.push(json!({"file": file, "edits": [[file, lookup]], "fix": 1}));
    steps.push(json!({"file": file}));
    let answers = in_neovim(&project, &steps);
    assert_eq!(answers[0]["findings"][0]["code"], "not-checked");
    let [.., ignored, afterwards] = &answers[..] else { unreachable!() };
    assert_eq!(
        (&ignored["fixed"], &afterwards["findings"]),
        (&json!("{# saltern: ignore not-checked #}"), &json!([]))
    );
    let dimmed = &answers[1]["findings"][0];
    assert_eq!(
        [&dimmed["code"], &dimmed["line"], &dimmed["last"]],
        [&json!("dimmed"), &json!(11), &json!(13)]
    );
    for (case, answer) in cases.iter().zip(&answers[2..]) {
        assert!(answer.to_string().contains(case.3), "{case:?}: {answer}");
    }
    for (line, answer) in [5, 6, 10].iter().zip(&answers[2 + cases.len()..]) {
        assert_eq!(answer["fixed"], text.lines().nth(line - 1).unwrap());
    }
    assert!(!json!(answers).to_string().contains("hunter22") && !project.exists("ran"));
}

/// Types each shipped SLS into the server, and asks at the end of every `stride`th prefix.
/// SALTERN_ALL_PREFIXES=1 takes them all.
#[test]
fn the_server_survives_the_prefixes_of_the_shipped_files() {
    let stride = if std::env::var_os("SALTERN_ALL_PREFIXES").is_some() { 1 } else { 499 };
    let project = project!();
    project.copy("playbooks", "shipped").copy("examples/beacon", "shipped/beacon");
    project.write("saltern.yaml", "").write("states/typed.sls", "");
    let server = project.command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut server = server.unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let mut send = |method: &str, params: Value, awaited: &str| {
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if awaited == "result" {
            message["id"] = json!(1);
        }
        input
            .write_all(
                format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len())
                    .as_bytes(),
            )
            .unwrap();
        while !awaited.is_empty() {
            let mut head = String::new();
            assert!(
                (0..2).all(|_| output.read_line(&mut head).unwrap() > 0),
                "it ended on {message}"
            );
            let mut body = vec![0; head.trim().rsplit(' ').next().unwrap().parse().unwrap()];
            output.read_exact(&mut body).unwrap();
            let reply: Value = serde_json::from_slice(&body).unwrap();
            assert!(
                reply.get("error").is_none() && !reply.to_string().contains("please report"),
                "{reply}"
            );
            if reply.get(awaited).is_some() {
                break;
            }
        }
    };
    send("initialize", json!({"capabilities": {}}), "result");
    send("initialized", json!({}), "");
    let document = json!({"uri": format!("file://{}", project.path("states/typed.sls").display())});
    let (files, mut typed) = (project.sh("find shipped -name '*.sls' | sort"), 0);
    let texts: Vec<_> = files.lines().map(|file| project.read(file)).collect();
    let prefixes =
        texts.iter().flat_map(|text| text.char_indices().map(move |(end, _)| &text[..end]));
    for text in prefixes.step_by(stride) {
        let (line, column) = (text.matches('\n').count(), text.rsplit('\n').next().unwrap().len());
        send(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            "",
        );
        let place =
            json!({"textDocument": document, "position": {"line": line, "character": column}});
        for method in ["completion", "hover", "definition"] {
            send(&format!("textDocument/{method}"), place.clone(), "result");
        }
        send("textDocument/didSave", json!({"textDocument": document}), "method");
        typed += 1;
    }
    send("shutdown", Value::Null, "result");
    send("exit", Value::Null, "");
    println!("{typed} prefixes of {} files", texts.len());
    assert!(server.wait().unwrap().success() && typed > 100);
}

#[test]
#[ignore = "needs Neovim"]
fn in_a_large_project_the_edited_file_is_checked_first_and_then_the_rest() {
    let project = project!();
    project.write("saltern.yaml", "").write("states/top.sls", "base: {'*': [many, main]}");
    project.write("states/many.sls", "{% for n in range(600) %}\ns{{ n }}: test.nop\n{% endfor %}");
    project.main("a: test.nop");
    let edit =
        "a: {test.nop: [require: [s1]]}\nb: {test.nope: []}\nc: {test.nop: [require: [none]]}";
    let file = "states/main.sls";
    let steps = [
        json!({"file": file, "edits": []}),
        json!({"file": file, "edits": [[file, edit]], "times": 2}),
    ];
    // Only the whole project can tell that `none` is missing, and that `s1` is not.
    assert_eq!(in_neovim(&project, &steps)[1]["counts"], json!([1, 2]));
}
