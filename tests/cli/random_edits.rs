//! Seeded edits anywhere in a project, against what really runs. `SALTERN_EDITS` says how many.

use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use saltern_testkit::{Project, project};

use crate::orchestrate::json;

/// No edit touches `ROOT`, so no playbook writes outside the scratch folder.
const FILES: &[(&str, &str)] = &[
    (
        "saltern.yaml",
        "local: true\nfacts: facts\ngrains: grains.yaml\nsecrets: [word]\nnodegroups: {front: 'G@role:web'}\n\
         pillar: {zone: east}\nupgrade: {to: 2.0.0}\noptions: {acme: {pace: slow}}\nmodules: {tool: ^1}\nhooks:\n  \
         acme:\n    switch: {after: hook}\n  steady:\n    first: {before: hook}\n",
    ),
    ("roster", "spare: {host: 127.0.0.1, port: 1}\n"),
    ("grains.yaml", "role: web\nrack: one\n"),
    ("README.md", "About this.\n"),
    ("pillar/top.sls", "base:\n  '*':\n    - site\n  'G@role:web':\n    - web\n"),
    ("pillar/site.sls", "word: hunter2\nlate: after\nidle: none\nusers:\n  - ann\n  - bob\n"),
    ("pillar/web.sls", "port: {{ 80 if grains.rack == 'one' else 81 }}\n"),
    ("states/top.sls", "base:\n  'N@front':\n    - web\n"),
    ("states/map.jinja", "{% set workers = 4 %}\n{% set unused = 'none' %}\n"),
    ("states/data.yaml", "limit: low\nother: none\n"),
    (
        "states/web.sls",
        "{% import_yaml 'data.yaml' as data %}
include:
  - base
config:
  file.managed:
    - name: ROOT/web.conf
    - source: salt://web.conf.jinja
    - template: jinja
    - mode: '0640'
{% for user in pillar.users %}
{{ user }}:
  file.append:
    - name: ROOT/users
    - text: {{ user }} {{ data.limit }}
    - makedirs: true
{% endfor %}
reload:
  cmd.run:
    - name: echo reload {{ salt['cmd.run']('echo asked | tee -a ROOT/asked') }} >>ROOT/log
    - unless: echo probe >>ROOT/log; false
    - onchanges:
      - file: config
",
    ),
    (
        "states/base.sls",
        "tree:\n  file.recurse:\n    - name: ROOT/tree\n    - source: salt://tree\nscript:\n  cmd.script:\n    - source: salt://run.sh\n\
         used:\n  tool.used:\n    - name: {{ salt['tool.word']() }}\n",
    ),
    (
        "states/web.conf.jinja",
        "{% from 'map.jinja' import workers %}\nport {{ pillar.port }} {{ workers }} {{ pillar.zone }}\nkey {{ pillar.word }}\n",
    ),
    ("states/tree/a", "alpha\n"),
    ("states/run.sh", "#!/bin/sh\necho script >>ROOT/log\n"),
    ("states/unused.txt", "never read\n"),
    (
        "states/_modules/tool/module.yaml",
        "api: 1\nname: tool\nversion: 1.0.0\nstates:\n  used: {sls: used.sls}\nfunctions:\n  word: {script: word.sh}\n",
    ),
    ("states/_modules/tool/used.sls", "ROOT/tool:\n  file.managed:\n    - contents: module\n"),
    ("states/_modules/tool/word.sh", "echo function >>ROOT/asked\necho 1\n"),
    ("states/hook.sls", "hook:\n  cmd.run:\n    - name: echo hook >>ROOT/log\n"),
    (
        "states/steady.sls",
        "first:\n  salt.state:\n    - tgt: '*'\n    - sls: part\n    - pillar: {step: one}\n",
    ),
    (
        "states/part.sls",
        "part:\n  cmd.run:\n    - name: echo part {{ pillar.get('step') }} >>ROOT/log\n",
    ),
    (
        "states/asking.sls",
        "make:\n  salt.function:\n    - name: cmd.run\n    - tgt: '*'\n    - arg: [touch ROOT/made]\n\
         use:\n  salt.state:\n    - tgt: '*'\n    - sls: late\n",
    ),
    (
        "states/late.sls",
        "nothing: test.nop\n{% if salt['file.file_exists']('ROOT/made') %}\nlate:\n  cmd.run:\n    - name: echo late {{ pillar.late }} >>ROOT/log\n{% endif %}\n",
    ),
    (
        "releases/2.0.0/release.yaml",
        "product: acme\nversion: 2.0.0\nfrom: '>=1.0.0, <2'\nobserve: cat ROOT/running || echo 1.5.0\noptions:\n  pace: {about: How fast., default: fast}\n",
    ),
    (
        "releases/2.0.0/states/upgrade.sls",
        "switch:\n  salt.state:\n    - tgt: '*'\n    - sls: switch\n    - takes_version: true\n",
    ),
    (
        "releases/2.0.0/states/switch.sls",
        "switch:\n  cmd.run:\n    - name: echo {{ pillar.release.options.pace }} {{ 'migrate' if pillar.release.source == '1.5.0' else 'plain' }} >>ROOT/log; echo 2.0.0 >ROOT/running\n",
    ),
];

const COMMANDS: [&[&str]; 4] = [
    &["apply"],
    &["orchestrate", "steady"],
    &["orchestrate", "asking"],
    &["upgrade", "apply", "--yes"],
];
const WORDS: &[&str] = &["zebra", "one", "web", "7", "none", "false", "hook"];
const LINES: &[&str] = &[
    "# a remark",
    "added: {cmd.run: [name: echo added >>ROOT/log]}",
    "{% do salt['cmd.run']('echo sly >>ROOT/asked') %}",
    "echo appended >>ROOT/log",
    "port: 9",
];
const NEW_FILES: &[&str] = &[
    "states/tree/b",
    "states/new.sls",
    "pillar/new.sls",
    "releases/2.0.0/states/hook.sls",
    "states/_modules/tool/more",
    "notes",
];

struct Reviewed {
    project: Project,
    digest: String,
    /// What each command does before any edit.
    effects: Vec<String>,
}

impl Reviewed {
    fn new() -> Self {
        let project = project!();
        project.write(".gitignore", "root\nhome\n");
        FILES.iter().for_each(|(path, text)| write(&project, path, text));
        project.run(&["facts", "save", "facts"]).exits(0);
        let digest = json(project.commit(), &["diff", "HEAD"]).exits(0).json()["digest"]
            .as_str()
            .unwrap()
            .into();
        let effects = COMMANDS.iter().map(|command| effect(&project, command)).collect();
        Self { project, digest, effects }
    }

    fn expecting(&self, command: &[&str]) -> String {
        effect(&self.project, &[command, &["--expect", &self.digest]].concat())
    }

    fn undo(&self) {
        self.project.sh("git checkout -q . && git clean -qfd");
    }
}

fn write(project: &Project, path: &str, text: &str) {
    project.write(path, text.replace("ROOT", project.path("root").to_str().unwrap()));
}

/// The exit status, and all that the command leaves on a new host. A template may be rendered
/// several times, so what it asks counts once.
fn effect(project: &Project, command: &[&str]) -> String {
    project.sh("rm -rf root home && mkdir root home");
    let status = project.run(command).status.unwrap();
    let list = "cd root; [ ! -e asked ] || sort -uo asked asked; find . -mindepth 1 -printf '%p %m\\n' | sort; find . -type f | sort | xargs -r cat";
    format!("{status}\n{}", project.sh(list))
}

fn edit(project: &Project, random: &mut Rng) -> String {
    let (path, text) = FILES[random.usize(..FILES.len())];
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    let [here, there] = [(); 2].map(|()| random.usize(..lines.len()));
    let line = random.choice(LINES).unwrap().to_string();
    match random.u8(..12) {
        0 => drop(lines.remove(here)),
        1 => lines.insert(here, lines[here].clone()),
        2 => lines.swap(here, there),
        3 => lines.insert(here, line),
        4 => lines.push(line),
        5 => {
            let command = format!("{} {path}", random.choice(["rm", "chmod +x"]).unwrap());
            project.sh(&command);
            return command;
        }
        6 => {
            let path = random.choice(NEW_FILES).unwrap();
            write(project, path, &line);
            return format!("new {path}: {line}");
        }
        _ => {
            let words = lines[here].split(|it: char| !it.is_alphanumeric());
            let words: Vec<_> = words.filter(|it| it.len() > 1 && *it != "ROOT").collect();
            let old = random.choice(words).unwrap_or("#").to_owned();
            lines[here] = lines[here].replacen(&old, random.choice(WORDS).unwrap(), 1);
        }
    }
    let text = lines.join("\n") + "\n";
    write(project, path, &text);
    format!("{path}:\n{text}")
}

#[test]
fn whenever_an_edit_changes_a_run_diff_says_so_and_the_digest_is_refused() {
    let edits = std::env::var("SALTERN_EDITS").map_or(24, |number| number.parse().unwrap());
    let [next, silent, refused] = [(); 3].map(|()| AtomicUsize::new(0));
    let work = || {
        let reviewed = Reviewed::new();
        let project = &reviewed.project;
        for (command, effect) in COMMANDS.iter().zip(&reviewed.effects) {
            assert!(effect.starts_with("0\n./"), "{command:?}: {effect}");
            assert_eq!(&reviewed.expecting(command), effect);
        }
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < edits
        {
            let made = format!("seed {seed}, {}", edit(project, &mut Rng::with_seed(seed as u64)));
            let says_no_change =
                project.run(&["diff", "HEAD", "--fail-on-change"]).status == Some(0);
            silent.fetch_add(says_no_change.into(), Ordering::Relaxed);
            for (command, before) in COMMANDS.iter().zip(&reviewed.effects) {
                match reviewed.expecting(command).as_str() {
                    // With no roster's facts, the hosts are asked, and none answers.
                    "1\n" if !says_no_change && !project.exists("saltern.yaml") => {}
                    "2\n" if says_no_change => {
                        assert_eq!(&effect(project, command), before, "{command:?} after {made}")
                    }
                    "2\n" => drop(refused.fetch_add(1, Ordering::Relaxed)),
                    admitted => assert_eq!(admitted, before, "{command:?} after {made}"),
                }
            }
            reviewed.undo();
        }
    };
    std::thread::scope(|scope| drop([scope.spawn(work), scope.spawn(work)]));
    let [silent, refused] = [silent, refused].map(AtomicUsize::into_inner);
    println!(
        "{edits} edits: {silent} were no change, and {refused} of {} runs were refused",
        edits * COMMANDS.len()
    );
    assert!(silent > 0 && refused > 0);
}

#[test]
fn a_refactor_keeps_no_change_and_the_digest() {
    let reviewed = Reviewed::new();
    let refactors = [
        "sed -i 's/^config:/settings:/; s/file: config/file: settings/' states/web.sls",
        "mkdir states/web && git mv states/web.sls states/web/init.sls",
        "sed -i 's/$/\\r/' states/base.sls states/part.sls pillar/site.sls",
        "git mv states/run.sh states/tree.sh && sed -i s/run.sh/tree.sh/ states/base.sls",
        "git mv states/base.sls states/common.sls && sed -i 's/- base/- common/' states/web.sls",
        r#"sed -i "s/^part:/{% set verb = 'echo' %}\npart:/; s/: echo/: {{ verb }}/" states/part.sls"#,
        "sed -i 's/= 4/= 2 * 2/' states/map.jinja && echo '# A remark.' >>pillar/web.sls",
    ];
    for refactor in refactors {
        reviewed.project.sh(&format!("git reset -q --hard && git clean -qfd && {refactor}"));
        let report = json(&reviewed.project, &["diff", "HEAD", "--fail-on-change"]);
        assert_eq!(
            (report.status, report.json()["digest"].as_str()),
            (Some(0), Some(&*reviewed.digest)),
            "{refactor}\n{}",
            report.stdout
        );
    }
}

#[test]
fn a_long_run_takes_nothing_that_its_review_has_not_seen() {
    let Reviewed { project, digest, .. } = Reviewed::new();
    project.sh("rm -r home/.local root/*");
    let refused = |command: &[&str], digest: &str, why: &str| {
        project
            .write("root/log", "")
            .run(&[command, &["--expect", digest]].concat())
            .exits(2)
            .says(why);
        assert_eq!(project.read("root/log"), "");
    };
    refused(&["upgrade", "apply", "--yes", "--set", "pace=fast"], &digest, "under `options`");
    project.sh("cp -r releases/2.0.0 home/copy");
    refused(
        &["upgrade", "apply", "--yes", "--release", "home/copy"],
        &digest,
        "did not include this release",
    );
    refused(&["orchestrate", "part"], &digest, "saltern diff REV part");

    let said =
        project.run(&["diff", "HEAD", "steady"]).says("saltern orchestrate steady --expect").stdout;
    let own = said.split_whitespace().last().unwrap();
    refused(&["orchestrate", "asking"], own, "not the work that was approved");
    project.run(&["orchestrate", "steady", "--expect", own]).exits(0);

    // The review is from 1.0.0, so it never reads what the real run includes.
    project.sh("echo \"{% if pillar.release.source == '1.5.0' %}include: [part]{% endif %}\" >>releases/2.0.0/states/switch.sls; rm -r home/.local");
    project.sh("cp states/part.sls states/migrate.sls && sed -i 's/\\[part/[migrate/' releases/2.0.0/states/switch.sls");
    let report = json(&project, &["diff", "HEAD"]).json();
    refused(
        &["upgrade", "apply", "--yes"],
        report["digest"].as_str().unwrap(),
        "did not read `migrate.sls`",
    );
}
