//! A planted secret, given to states on a real host.

use saltern_testkit::{Fleet, Run, project};
use serde_json::json;

const SECRET: &str = "Xk29planted";

#[test]
fn no_state_shows_or_saves_a_secret_that_it_is_given() {
    let (project, fleet) = (project!(), Fleet::start(1));
    project.write(
        "saltern.yaml",
        json!({"local": true, "secrets": ["word"], "pillar": {"word": SECRET}}).to_string(),
    );
    // The host reaches no repository, and apt would keep trying.
    project.write("apt.conf", "Dir::Etc::sourcelist /dev/null; Dir::Etc::sourceparts /dev/null;");
    let on_host = |args: &[&str]| {
        let mut command =
            project.command(&[args, &["-C", project.folder().to_str().unwrap()]].concat());
        Run::from(
            fleet
                .on_network_of("node1", command.env("APT_CONFIG", project.path("apt.conf")))
                .output()
                .unwrap(),
        )
    };
    let modules = project.run(&["modules", "--format", "json"]).json()["modules"].clone();
    let mut all = Vec::new();
    for module in modules.as_array().unwrap() {
        for (name, state) in module["states"].as_object().unwrap() {
            let required =
                state["args"].as_object().unwrap().iter().filter(|(_, it)| it["required"] == true);
            let arguments = required.map(|(key, it)| match it["type"].as_str().unwrap() {
                "an absolute path" => json!({key: project.path("root").join(SECRET)}),
                "a map" => json!({key: {"a": SECRET}}),
                "a list, each item text" => json!({key: [SECRET]}),
                _ => json!({key: SECRET}),
            });
            let function = format!("{}.{name}", module["name"].as_str().unwrap());
            all.push(json!({"a": {function: Vec::from_iter(arguments)}}));
        }
    }
    assert!(all.len() > 150);
    let mut masked = 0;
    for (index, sls) in all.iter().enumerate() {
        project.main(&sls.to_string());
        let said = on_host(&["apply", "main", "--dry-run", "-vv"]).output();
        assert!(!said.to_lowercase().contains("xk29"), "{sls}\n{said}");
        masked += usize::from(said.contains("********"));
        project.write(&format!("states/s{index}.sls"), sls.to_string());
    }
    assert!(masked > 50, "{masked}");
    let said = on_host(&["facts", "save", "facts", "--observe"]).says("Observed").output();
    let saved = project.sh("find facts home -type f -exec cat {} +");
    assert!(!(said + &saved).to_lowercase().contains("xk29"), "{saved}");
}

#[test]
fn a_secret_that_states_write_is_in_no_process_list_output_record_or_saved_fact() {
    let sls = r#"
{% set word = pillar.word %}
/srv/a: {file.managed: [contents: {{ word }}, check_cmd: cat]}
append: {file.append: [name: /srv/a, text: a={{ word }}]}
prepend: {file.prepend: [name: /srv/a, text: b={{ word }}]}
replace: {file.replace: [name: /srv/a, pattern: ^b=.*, repl: b=2{{ word }}]}
line: {file.line: [name: /srv/a, mode: insert, location: end, content: c={{ word }}]}
block: {file.blockreplace: [name: /srv/a, content: {{ word }}, append_if_not_found: true]}
keyvalue: {file.keyvalue: [name: /srv/a, key: d, value: {{ word }}, append_if_not_found: true]}
/srv/b: {file.serialize: [dataset: {a: {{ word }} }]}
/srv/c: {ini.options_present: [sections: {a: {b: {{ word }} } }]}
app: {user.present: [password: {{ word }}, hash_password: true]}
job: {cron.present: [name: echo {{ word }}]}
WORD: {cron.env_present: [value: {{ word }}]}
http.extraHeader: {git.config_set: [value: [{{ word }}, ' a "b" \c #d'], global: true, runas: app]}
word: {grains.present: [value: {{ word }}]}
with-env: {cmd.run: [name: printenv WORD, env: {WORD: {{ word }} }, runas: app]}
with-input: {cmd.run: [name: cat, stdin: {{ word }}]}
script: {cmd.script: [source: salt://script, template: jinja]}
download: {file.managed: [name: /srv/d, source: 'http://a:{{ word }}@127.0.0.1:1/d', skip_verify: true]}
query: {http.query: [name: 'http://127.0.0.1:1/', status: 200, header_dict: {Token: {{ word }} }, data: {{ word }}, method: POST]}
"#;
    let (project, fleet) = (project!(), Fleet::start(1));
    fleet.write("node1", "/srv/site/states/main.sls", sls);
    fleet.write("node1", "/srv/site/states/script", "#!/bin/sh\necho {{ pillar.word }}\n");
    fleet.write(
        "node1",
        "/srv/site/saltern.yaml",
        format!("{{local: true, secrets: [word], pillar: {{word: {SECRET}}}}}"),
    );
    let traced = |words: &[&str]| {
        let mut strace = std::process::Command::new("strace");
        strace.args(["-fqqA", "-s65536", "-etrace=execve", "-o/srv/site/started"]);
        strace.arg(project.binary()).args(["-C", "/srv/site", "-vv"]).args(words);
        Run::from(fleet.inside("node1", strace.env("HOME", "/root")).output().unwrap())
    };
    let applied = traced(&["apply", "main", "--format", "json"]).exits(1);
    let failed = applied.states().into_iter().filter(|it| it["result"] == false);
    assert_eq!(
        Vec::from_iter(failed.map(|it| it["id"].clone())),
        ["download", "query"],
        "{}",
        applied.stdout
    );
    let said =
        applied.output() + &traced(&["facts", "save", "facts", "--observe"]).exits(0).output();
    let kept = fleet.sh(
        "node1",
        "cd /srv/site; find started facts /root/.local/state/saltern -type f -exec cat {} +",
    );
    assert!(kept.contains("useradd") && fleet.sh("node1", "cat /srv/a").contains(SECRET));
    let all = said + &kept;
    assert_eq!(Vec::from_iter(all.lines().filter(|line| line.contains(SECRET))), [""; 0]);
}
