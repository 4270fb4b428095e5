//! Secrets, encrypted with the real `sops` or listed in saltern.yaml: planted, then searched for.

use saltern_testkit::{Project, Run, project, tool};
use serde_json::json;

const SEALED: &str = "hunter2-{{ sealed }}-it's";
const LISTED: &str = "correct-horse-listed";

const PLAYBOOK: &str = r#"
{{ pillar.root }}/conf:
  file.managed:
    - contents:
      - {{ pillar.db.password | json }}
      - {{ pillar.db.password | base64_encode }}
      - {{ pillar.listed }} on {{ pillar.db.port + 1 }}
      - {{ salt['file.file_exists']('/' ~ pillar.listed) }}
use:
  cmd.run:
    - name: echo {{ pillar.listed }} "$WORD"; cat /proc/[0-9]*/cmdline > {{ pillar.root }}/processes 2>&1; exit 1
    - env: {WORD: {{ pillar.db.password | json }} }
    - unless: test {{ pillar.listed }} = other
"#;

fn planted() -> Project {
    let project = project!();
    let settings =
        json!({"local": true, "secrets": ["listed"], "pillar": {"root": project.path("root")}});
    project
        .write("saltern.yaml", settings.to_string())
        .write(".gitignore", "root\nhome\n")
        .write("states/top.sls", "base: {'*': [main]}")
        .write("pillar/top.sls", "base: {'*': [plain, sealed]}")
        .write("pillar/plain.sls", format!("listed: {LISTED}\n"))
        .write("home/plain.json", json!({"db": {"password": SEALED, "port": 5432}}).to_string());
    let sops = tool("sops", "sops");
    project.sh(&format!(
        "age-keygen -o home/key 2>/dev/null && SOPS_DISABLE_VERSION_CHECK=1 {} --encrypt --output-type yaml \
         --age $(age-keygen -y home/key) home/plain.json > pillar/sealed.sls && rm home/plain.json",
        sops.display()
    ));
    project
}

fn with_key(project: &Project, args: &[&str]) -> Run {
    let path = format!(
        "{}:{}",
        tool("sops", "sops").parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    project
        .command(args)
        .env("PATH", path)
        .env("SOPS_AGE_KEY_FILE", project.path("home/key"))
        .output()
        .unwrap()
        .into()
}

#[track_caller]
fn assert_clean(text: &str) {
    for part in ["hunter2", "aHVudGVyMi", "correct-horse"] {
        assert!(!text.contains(part), "`{part}` in:\n{text}");
    }
}

#[test]
#[ignore = "needs sops and age: see tests/README.md"]
fn no_secret_appears_in_any_output_process_list_or_record() {
    let project = planted();
    project.main("{}").commit().main(PLAYBOOK);
    project.write("states/steps.sls", "all:\n  salt.state:\n    - tgt: '*'\n    - sls: main\n");
    let journal = project.read("saltern.yaml").replacen(
        '{',
        &format!(r#"{{"journal": {}, "#, json!({"folder": project.path("home/records")})),
        1,
    );
    project.write("saltern.yaml", journal);
    let commands: [(&[&str], i32); 9] = [
        (&["apply", "--dry-run"], 0),
        (&["apply"], 1),
        (&["orchestrate", "steps"], 1),
        (&["status"], -1),
        (&["history"], -1),
        (&["show", "pillar"], 0),
        (&["show", "states"], 0),
        (&["exec", "pillar.items"], 0),
        (&["facts", "save", "facts"], 0),
    ];
    for (args, status) in commands {
        for format in ["text", "json"] {
            let run = with_key(&project, &[args, &["-vv", "--format", format]].concat());
            assert_clean(&if status < 0 { run } else { run.exits(status) }.output());
        }
    }
    for format in ["text", "json", "sarif", "junit", "github", "markdown"] {
        assert_clean(&project.run(&["check", "--format", format]).exits(0).output());
        assert_clean(&project.run(&["diff", "HEAD", "--format", format]).exits(0).output());
    }
    assert!(
        project.read("root/conf").starts_with(SEALED)
            && project.read("root/conf").contains(" on 5433")
    );
    assert_clean(&project.sh("cat root/processes; find facts home -type f -exec cat {} +"));

    project.main("a:\n  file.absent:\n    - name: {{ pillar.db.password | json }}\n{{ raise(pillar.listed) }}");
    assert_clean(&with_key(&project, &["apply"]).exits(2).output());
}

#[test]
#[ignore = "needs sops and age: see tests/README.md"]
fn a_review_needs_no_key_and_its_digest_holds_for_the_real_values() {
    let project = planted();
    project.main("{{ pillar.root }}/conf:\n  file.managed:\n    - contents: {{ pillar.db.password | base64_encode }}\n");
    with_key(&project, &["facts", "save", "facts"]).exits(0);
    project.commit().run(&["check", "--strict", "--facts", "facts"]).exits(0);
    let report =
        project.run(&["diff", "HEAD", "--facts", "facts", "--format", "json"]).exits(0).json();
    project.run(&["apply"]).exits(2).says("sops");
    with_key(&project, &["apply", "--expect", report["digest"].as_str().unwrap()]).exits(0);
    assert!(project.read("root/conf").starts_with("aHVudGVyMi"));
}

#[test]
fn a_message_does_not_quote_a_file_that_holds_a_secrets_manifest() {
    let project = project!();
    let state = |kind| {
        format!(
            "a: {{kubernetes.object_presnt: [manifest: {{kind: {kind}, data: {{k: hunter2}}}}]}}"
        )
    };
    project.main(&state("ConfigMap")).run(&["check"]).exits(2).says("hunter2");
    let run = project.main(&state("'Secret'")).run(&["check"]).exits(2).says("states/main.sls:1");
    assert!(!run.output().contains("hunter2"), "{}", run.output());
}

const PLANTED: &str = "Xk29'a&b@cé Zq";

fn with_planted_secret(sls: &str) -> saltern_testkit::Project {
    crate::orchestrate::site(&[
        ("saltern.yaml", "local: true\nsecrets: ['db:password']"),
        ("pillar/top.sls", "base: {'*': [db]}"),
        (
            "pillar/db.sls",
            &format!("db: {{password: \"{PLANTED}\", port: 6432, host: db.example.test}}"),
        ),
        ("states/main.sls", sls),
    ])
}

#[test]
fn what_a_template_derives_from_a_secret_is_masked_and_nothing_else() {
    let filters = "quote tojson json urlencode e yaml_dquote yaml_squote yaml_encode yaml upper lower title md5 sha256 \
        base64_encode regex_escape replace('a','b') center(40) reverse";
    let filtered = filters.split_whitespace().map(|filter| format!("secret|{filter}"));
    let others = [
        "secret[1:]",
        "secret.upper()",
        "secret.split('&')[0]",
        "'%r' % secret",
        "('u:' ~ secret)|base64_encode",
        "[secret]|map('upper')|first",
    ];
    let all = filtered.chain(others.map(String::from));
    let lines: String =
        all.enumerate().map(|(index, it)| format!("key{index} {{{{ {it} }}}}\n")).collect();
    let project = with_planted_secret(
        "ROOT/conf: {file.managed: [source: salt://conf, template: jinja]}\nROOT/db.yaml: {file.serialize: [dataset_pillar: db]}",
    );
    project.write(
        "states/conf",
        format!("{{% set secret = pillar.db.password %}}{lines}{{{{ pillar.db|yaml(False) }}}}\n"),
    );
    let said = project
        .run(&["apply", "main"])
        .exits(0)
        .says("+port: 6432")
        .says("+host: db.example.test")
        .output();
    for line in project.read("root/conf").lines().filter(|line| line.starts_with("key")) {
        let (key, derived) = line.split_once(' ').unwrap();
        assert!(said.contains(key) && !said.contains(derived.trim()), "{line}\n{said}");
    }
    assert!(!said.to_lowercase().contains("xk29"), "{said}");
}

#[test]
fn the_secret_that_a_new_one_replaces_is_not_shown() {
    let project =
        with_planted_secret("ROOT/password: {file.managed: [contents_pillar: 'db:password']}");
    let said = project
        .write("root/password", "still-live\n")
        .run(&["apply", "main", "--dry-run"])
        .exits(0)
        .says("-********")
        .output();
    assert!(!said.contains("still-live"), "{said}");
}

#[test]
#[ignore = "needs sops and age: see tests/README.md"]
fn an_encrypted_file_keeps_its_merge_keys() {
    let project = planted();
    project.write("home/plain.yaml", "common: &common {user: first, host: second}\ndb: {<<: *common, password: third, host: fourth}\n");
    let sops = tool("sops", "sops");
    project.sh(&format!(
        "{} --encrypt --age $(age-keygen -y home/key) home/plain.yaml >pillar/sealed.sls",
        sops.display()
    ));
    project.main("{{ pillar.root }}/out: {file.managed: [contents: '{{ pillar.db.user }} {{ pillar.db.host }} {{ pillar.db.password }}']}");
    with_key(&project, &["apply"]).exits(0);
    assert_eq!(project.read("root/out"), "first fourth third\n");
}

/// What differs between two secrets tells of them, whatever it looks like.
#[test]
fn nothing_that_any_filter_makes_of_a_secret_is_shown_or_saved() {
    let reference = project!().run(&["modules", "--reference"]).stdout;
    let table = reference.split("### Filters").nth(1).unwrap().split("\n#").next().unwrap();
    let signatures: Vec<_> = table
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split_once(")`")?.0.split_once('('))
        .collect();
    assert!(signatures.len() > 100);
    let projects = [PLANTED, "Ym47'a&d@fé Wp"].map(|secret| {
        let project =
            with_planted_secret("ROOT/out: {file.managed: [source: salt://out, template: jinja]}");
        project.write("pillar/db.sls", json!({"db": {"password": secret}}).to_string());
        project
    });
    let mut derived = 0;
    for (filter, parameters) in signatures {
        let required = parameters.split(", ").skip(1).filter(|it| !it.contains(['=', '*']));
        let arguments = vec!["'a'"; required.count()].join(", ");
        for input in ["secret", "[secret, 'a']", "{'a': secret}"] {
            let template = format!(
                "{{% set secret = pillar.db.password %}}{{{{ {input} | {filter}({arguments}) }}}}"
            );
            let [(said, written), (_, control)] = projects.each_ref().map(|project| {
                let said = project
                    .write("states/out", &template)
                    .write("root/out", "")
                    .run(&["apply", "main"])
                    .output();
                (said, project.read("root/out"))
            });
            assert!(!said.to_lowercase().contains("xk29"), "{template}\n{said}");
            let lines =
                written.lines().map(str::trim).filter(|it| it.len() > 5 && !control.contains(it));
            for line in lines {
                derived += 1;
                assert!(!said.contains(line), "{template}\n{said}");
            }
            if !written.is_empty() {
                break;
            }
        }
    }
    assert!(derived > 50, "{derived}");
}

#[test]
fn a_patch_of_a_secret_shows_no_value() {
    let project = project!();
    let patch = |value: &str, more: &str| {
        format!(
            "a: {{kubernetes.object_updated: [kind: Secret, patch: {{stringData: {{k: {value}}}}}{more}]}}"
        )
    };
    project.main(&patch("hunter2-old", "")).commit();
    for more in ["", ", mistake: 1"] {
        project.main(&patch("hunter2-new", more));
        assert_clean(&project.run(&["diff", "HEAD"]).says("object_updated").output());
        assert_clean(&project.run(&["show", "states", "main"]).says("stringData").output());
    }
}
