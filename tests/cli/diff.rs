//! `saltern facts save`, `saltern diff` and `apply --expect`.

use std::fs;
use std::path::Path;

use saltern_testkit::{Project, REPOSITORY, Run, project};
use serde_json::json;

const WEB: &str = "
nginx-config:
  file.managed:
    - name: /etc/nginx/conf.d/site.conf
    - source: salt://site.conf.jinja
    - template: jinja

nginx:
  service.running:
    - reload: true
    - watch:
      - file: nginx-config
";

/// Two web hosts and a database host, as saved facts, committed.
fn site() -> Project {
    let project = project!();
    let hosts = ["web1", "web2", "db1"];
    for id in hosts {
        let saved = json!({"id": id, "machine": true, "grains": {"os": "Debian"}, "mine_functions": null, "lookups": {}});
        project.write(&format!("facts/hosts/{id}.json"), saved.to_string());
    }
    let today = project.sh("date -u +%F");
    project
        .write(
            "facts/facts.json",
            json!({"format": 1, "saved_on": today.trim(), "cluster": null, "hosts": hosts})
                .to_string(),
        )
        .write("saltern.yaml", "facts: facts\n")
        .write("states/top.sls", "base:\n  'web*': [web]\n  'db*': [db]\n")
        .write("states/web.sls", WEB)
        .write("states/db.sls", "first: test.nop\nsecond: test.nop\nthird: test.nop\n")
        .write(
            "states/site.conf.jinja",
            "server_name {{ grains.id }};\nlisten {{ pillar.port }};\n",
        )
        .write("pillar/top.sls", "base: {'*': [site]}\n")
        .write("pillar/site.sls", "port: 80\n")
        .commit();
    project
}

fn diff(project: &Project) -> Run {
    project.run(&["diff", "HEAD", "--format", "json"])
}

/// Each difference as "hosts kind id".
fn differences(run: &Run) -> Vec<String> {
    let report = run.json();
    let each = report["groups"].as_array().unwrap().iter().flat_map(|group| {
        let all = group["differences"].as_array().unwrap().iter();
        all.map(|one| {
            format!("{} {} {}", group["hosts"], one["kind"], one["id"]).replace(['"', '[', ']'], "")
        })
    });
    each.collect()
}

#[test]
fn the_readme_shows_the_comment_that_an_offline_dry_run_makes() {
    let project = project!();
    let sls = "
app-config:
  file.managed: [name: /etc/app.conf, contents: port 8080]
app:
  service.running: [watch: [app-config]]";
    project
        .copy("tests/frozen/facts-2", "")
        .write("states/top.sls", "base: {'*': [main]}")
        .main(sls);
    let today = project.sh("date -u +%F");
    project.write(
        "facts/facts.json",
        project.read("facts/facts.json").replace("2026-12-31", today.trim()),
    );
    let command = ["apply", "--dry-run", "--offline", "--facts", "facts", "--format", "markdown"];
    let comment = project.run(&command).exits(0).stdout.replace(today.trim(), "2026-12-31");
    let quoted: String =
        comment.lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect();
    let readme = fs::read_to_string(Path::new(REPOSITORY).join("README.md")).unwrap();
    assert!(readme.contains(&quoted), "the README should have:\n{quoted}");
}

#[test]
fn states_added_removed_changed_and_reordered_are_told_apart() {
    let project = site();
    project
        .write("states/db.sls", "third: test.nop\nfirst: test.nop\nnew: test.nop\n")
        .write("states/web.sls", WEB.replace("jinja\n\n", "jinja\n    - mode: '0600'\n\n"));
    let before = (
        project.sh("git --no-optional-locks status --porcelain"),
        fs::read(project.path(".git/index")).unwrap(),
    );
    let run = diff(&project).exits(0).says("mode: (not set) → 0600");
    let found = differences(&run);
    assert_eq!(
        found[..3],
        ["web1,web2 changed nginx-config", "web1,web2 follows nginx", "db1 removed second"]
    );
    assert!(found[3].starts_with("db1 reordered") && found[4] == "db1 added new", "{found:?}");
    assert!(
        before
            == (
                project.sh("git --no-optional-locks status --porcelain"),
                fs::read(project.path(".git/index")).unwrap()
            )
    );
    project.run(&["diff", "HEAD", "--fail-on-change"]).exits(3);
    project.run(&["diff", "--", "--output=x"]).exits(2).says("git has no commit");
}

#[test]
fn a_refactoring_changes_nothing_not_even_the_digest() {
    let project = site();
    let digest = diff(&project).json()["digest"].clone();
    project.write("states/web.sls", "include: [parts.config, parts.service]\n").write(
        "states/parts/config.sls",
        "
/etc/nginx/conf.d/site.conf:
  file.managed:
    - contents: ['server_name {{ grains.id }};', 'listen {{ pillar.port }};']
    - makedirs: false
    - watch_in: [{service: nginx}]
",
    );
    project.write("states/parts/service.sls", "nginx:\n  service.running:\n    - reload: yes\n");
    project.write("README.md", "About.\n");
    project
        .run(&["diff", "HEAD", "--fail-on-change"])
        .exits(0)
        .says("no change on any host")
        .says("nothing reads it: README.md");
    assert!(digest.is_string() && diff(&project).json()["digest"] == digest);
}

#[test]
fn what_cannot_be_rendered_is_never_called_unchanged() {
    let project = site();
    project.write("states/site.conf.jinja", "{{ salt['cmd.run']('hostname') }}").commit();
    let report = diff(&project).exits(0).json();
    assert_eq!(
        [&report["hosts"]["web1"]["changed"], &report["hosts"]["db1"]["changed"]],
        [&json!(null), &json!(false)]
    );
    assert!(report["digest"].is_null());
    assert!(
        !project.run(&["diff", "HEAD"]).says("Not checked in full").stdout.contains("no change")
    );
}

#[test]
fn an_edit_of_the_facts_or_of_an_unassigned_sls_is_flagged() {
    let project = site();
    project.write(
        "facts/hosts/db1.json",
        project.read("facts/hosts/db1.json").replace("Debian", "Rocky"),
    );
    project
        .write("states/spare.sls", "a: test.nop")
        .run(&["diff", "HEAD"])
        .says("edits those facts")
        .says("to compare them: spare");
}

#[test]
fn a_version_bump_shows_the_steps_of_the_upgrade() {
    let project = site();
    project
        .copy("examples/beacon/releases", "releases")
        .write("pillar/site.sls", "port: 80\nbeacon: {site: a}\n")
        .commit();
    let run = diff(project.write("saltern.yaml", "facts: facts\nupgrade: {to: 2.4.2}\n"))
        .exits(0)
        .says("version='2.4.2'");
    let found = differences(&run);
    assert_eq!(found[..2], ["_runner added clients", "_runner added servers"]);
    assert!(found.contains(&"web1,web2,db1 added migrate".into()), "{found:?}");
}

#[test]
fn a_huge_change_still_fits_one_comment() {
    let project = site();
    let many = "{% for n in range(900) %}\n/f{{ n }}: {file.managed: [{contents: '```{{ 'x' * 200 }}'}]}\n{% endfor %}";
    let comment = project
        .write("states/db.sls", many)
        .run(&["diff", "HEAD", "--format", "markdown"])
        .says("did not fit")
        .says("````diff")
        .stdout;
    assert!(comment.len() < 65_536);
}

#[test]
fn saved_lookups_are_stable_and_only_the_approved_work_runs() {
    let project = project!();
    let settings =
        json!({"local": true, "facts": "facts", "pillar": {"root": project.path("root")}});
    project
        .write("saltern.yaml", settings.to_string())
        .write("states/top.sls", "base: {'*': [main]}")
        .write("root/in", "one");
    project.main("{{ pillar.root }}/out:\n  file.managed:\n    - contents: {{ salt['file.read'](pillar.root ~ '/in') }}\n");
    project.run(&["facts", "save", "facts"]).exits(0).says("1 lookup");
    project.commit().run(&["facts", "save", "facts"]).exits(0);
    assert_eq!(project.sh("git status --porcelain"), "");

    let digest = diff(&project).exits(0).json()["digest"].as_str().unwrap().to_owned();
    project
        .write("root/in", "two")
        .run(&["apply", "--expect", &digest])
        .exits(2)
        .says("not the work that was approved");
    assert!(!project.exists("root/out"));
    project
        .write("root/in", "one")
        .run(&["apply", "--dry-run", "--format", "markdown"])
        .exits(0)
        .says("```diff")
        .says("+one");
    project.run(&["apply", "--expect", &digest]).exits(0);
    assert_eq!(project.read("root/out"), "one\n");
}
