//! Module API 2, and the way to it from a tree's Python.

use saltern_testkit::{Project, project};
use serde_json::json;

fn with_site() -> Project {
    let project = project!();
    project.copy("tests/frozen/module-api-2", "states");
    project
}

fn exec(project: &Project, words: &[&str]) -> serde_json::Value {
    let report = project.local(&[&["exec", "--format", "json"], words].concat()).exits(0).json();
    report["hosts"].as_object().unwrap().values().next().unwrap()["return"].clone()
}

#[test]
fn a_state_wraps_another_and_a_script_answers_without_json() {
    let project = with_site();
    project.main(
        "{{ pillar.root }}/a: {site.private_file: [contents: 1.30]}\n\
         {{ pillar.root }}/b: {site.word: [word: 'it''s \"so\"']}",
    );
    assert_eq!(project.dry_run().exits(0).changed().len(), 2);
    assert_eq!(
        project.apply().exits(0).states()[1]["changes"],
        json!({"word": {"old": "", "new": "it's \"so\""}})
    );
    assert_eq!(project.sh("cat root/a; stat -c %a root/a"), "1.30\n600\n");
    assert_eq!(project.apply().exits(0).changed(), [""; 0]);
    project
        .main("/a: {site.private_file: [content: x]}")
        .apply()
        .exits(2)
        .says("did you mean `contents`");

    assert_eq!(exec(&project, &["site.joined", "+", "a", "b", "last=c"]), "a+b+c");
    assert_eq!(exec(&project, &["site.letters", "x=1"]), json!(["a", "b c", "{\"x\":1}"]));
    project.sh("sed -i 's/answer_item a/echo noise; &/' states/_modules/site/module.yaml");
    project.local(&["exec", "site.letters"]).exits(1).says("prints beside its answer");
    project.sh("sed -i 's/api: 2/api: 1/' states/_modules/site/module.yaml");
    project.run(&["check"]).exits(2).says("`extra_args` needs module API 2");
}

#[test]
fn a_module_renders_and_gives_grains_and_pillar() {
    let project = with_site();
    project.write("saltern.yaml", "ext_pillar: [site: place]\npillar: {owner: us}");
    project.main("#!jinja|site id-\n{{ 1 + 1 }} three\n");
    let ids: Vec<_> = project.apply().exits(0).states().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(ids, ["id-2", "id-three"]);
    assert_eq!(exec(&project, &["pillar.get", "place"]), "a \"quoted\" one for us");
    project.write("grains", "rack: given");
    assert_eq!(exec(&project, &["pillar.get", "place", "--grains", "grains"]), "given for us");
}

#[test]
fn a_program_asks_for_what_it_needs_and_never_runs_in_a_review() {
    let project = with_site();
    let program = "states/_modules/site/port.py";
    project.write(program, format!("open('../../../ran', 'w')\n{}", project.read(program)));
    project
        .write("saltern.yaml", "pillar: {port: 7000}")
        .main("p{{ salt['site.port'](1) }}: test.nop")
        .commit();
    project.run(&["check"]).says("site.port(offset=1) has no saved answer");
    project.run(&["diff", "HEAD"]);
    assert!(!project.exists("ran"));
    project.apply().exits(0).state("p7001");
    project.run(&["facts", "save", "facts", "--local"]).exits(0);
    project.sh("rm ran");
    project.run(&["check", "--strict", "--facts", "facts"]).exits(0);
    assert!(!project.exists("ran"));

    for (text, message) in [
        ("raise SystemExit('its own words')", "its own words"),
        ("print('{\"error\": \"no port\"}')", "no port"),
        ("print('{}')", "printed no line of JSON"),
        ("print('{\"return\": 1}'); exit(3)", "exit status: 3"),
        ("print('{\"call\": \"file.remove\", \"args\": [\"/x\"]}')", "changes things"),
        ("print('{\"call\": \"site.port\"}', flush=True); input(); input()", "nested too deeply"),
    ] {
        project.write(program, text).apply().exits(2).says(message);
    }
}

const PYTHON: &str = r#"
__virtualname__ = "site"

def _private(a): pass

def list_(first, # a comment, with a comma
          sep=', ', *rest, size: int = 3, path=DEFAULT, none=None, **kwargs):
    pass

def unused(): pass
"#;

#[test]
fn gaps_are_ranked_and_their_stubs_fail_until_they_are_filled_in() {
    let project = project!();
    project.write("states/_modules/other.py", PYTHON.replace('\n', "\r\n"));
    project.write("states/_states/site.py", "def present(name, port=80):\n    pass\n");
    project.main(
        "{% if false %}\nold:\n  hg.latest: []\n{% endif %}\n\
         a{{ salt.site.list(1) }}{{ salt['site.list'](2) }}:\n  site:\n    - present\n\
         b:\n  file.managed:\n    - name: /b\n    - attrs: i\n    - contents: |\n        pip.installed\n",
    );
    let listed = |words: &[&str]| {
        let report = project.run(&[&["gaps", "--format", "json"], words].concat()).exits(0).json();
        let row = |it: &serde_json::Value| {
            format!("{} {} {}", it["uses"], it["name"], it["origin"]).replace('"', "")
        };
        (
            report["gaps"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
            report["states"].clone(),
        )
    };
    let (gaps, states) = listed(&["--write-stubs"]);
    assert_eq!(
        gaps,
        [
            "2 site.list python",
            "1 file.managed: attrs salt",
            "1 hg.latest salt",
            "1 site.present python"
        ]
    );
    assert_eq!(states, json!({"all": 3, "covered": 0, "own": 1}));
    let manifest = "states/_modules/site/module.yaml";
    let stub = project.read(manifest);
    for line in [
        "port: {default: 80}",
        "first: {required: true}",
        "sep: {default: \", \"}",
        "rest: {variadic: true}",
        "size: {default: 3}",
        "extra_args",
    ] {
        assert!(stub.contains(line) && !stub.contains("unused"), "{line}: {stub}");
    }
    project.run(&["check"]).exits(2).says("`site.list` is a stub: port states/_modules/other.py:6");
    assert_eq!(listed(&[]).0[0], "2 site.list stub");

    project.main("a: site.present").apply().exits(2).says("`site.present` is a stub");
    project.write(
        manifest,
        stub.replace("todo: \"port states/_states/site.py:1\"", "observe: compare port $port 80"),
    );
    project.apply().exits(0);
    project
        .main("a{{ salt.site.unused() }}: test.nop")
        .run(&["gaps", "--write-stubs"])
        .exits(0)
        .says("no stub was written for `site`");
    assert!(project.read(manifest).contains("observe"));
}
