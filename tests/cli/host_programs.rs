//! States that drive git, pip and their kin, where they are stricter than Salt or its dry run is blind.

use saltern_testkit::{Project, project};

#[track_caller]
fn converges(project: &Project, sls: &str) {
    let tree = || project.sh("find root -printf '%p %s %T@\\n'");
    let before = tree();
    assert_eq!(project.main(sls).dry_run().exits(0).changed().len(), 1);
    assert_eq!(tree(), before);
    assert_eq!(project.apply().exits(0).changed().len(), 1);
    assert_eq!(project.apply().exits(0).changed(), [""; 0]);
}

#[test]
fn a_patch_finds_its_lines_and_is_never_forced() {
    let project = project!();
    let sls = "{{ pillar.root }}: {file.patch: [source: 'salt://patch', strip: 1]}";
    let grows = "--- a/text\n+++ b/text\n@@ -1,2 +1,3 @@\n one\n two\n+three\n";
    project.write("states/patch", format!("{grows}--- /dev/null\n+++ b/in/new\n@@ -0,0 +1 @@\n+new\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"));
    project.write("root/text", "zero\none\ntwo\n").write("root/old", "edited\n");
    project.main(sls).apply().exits(1).says("does not fit");
    assert_eq!(project.read("root/text"), "zero\none\ntwo\n");
    converges(project.write("root/old", "old\n"), sls);
    assert_eq!(
        project.sh("cd root; grep -r . | sort"),
        "in/new:new\ntext:one\ntext:three\ntext:two\ntext:zero\n"
    );

    let shrinks = "--- a/text\n+++ b/text\n@@ -1,3 +1,2 @@\n one\n two\n-three\n";
    converges(project.write("states/patch", shrinks), sls);
    project
        .write("states/patch", grows.replace("/text", "/../out"))
        .apply()
        .exits(1)
        .says("is not in");
    project.write("states/patch", "no diff\n").apply().exits(1).says("not a unified diff");
}

#[test]
fn a_checkout_loses_local_work_only_when_told_to() {
    let project = project!();
    let commit = |folder: &str, word: &str| {
        project.sh(&format!("cd {folder}; echo {word} >file; git add file; git -c user.name=a -c user.email=a@example.test commit -qm {word}; git rev-parse HEAD"))
    };
    project.sh("git init -q -b main remote");
    let first = commit("remote", "one");
    commit("remote", "two");
    let sls = |more: &str| {
        format!(
            "{}: {{git.latest: [target: {{{{ pillar.root }}}}/code, {more}]}}",
            project.path("remote").display()
        )
    };
    project.write("root/code/mine", "");
    project.main(&sls("rev: 0123456789, force_clone: true")).apply().exits(1);
    assert!(project.exists("root/code/mine"));
    converges(&project, &sls(&format!("rev: '{}', force_clone: true", &first[..10])));
    assert_eq!(project.sh("ls -A root/code; cat root/code/file"), ".git\nfile\none\n");
    converges(&project, &sls("branch: main"));

    commit("root/code", "local");
    commit("remote", "three");
    project.main(&sls("")).apply().exits(1).says("has commits that `HEAD` lacks");
    assert_eq!(project.read("root/code/file"), "local\n");
    converges(&project, &sls("force_reset: true"));
    project.write("root/code/file", "edit\n");
    project
        .main(&sls("force_reset: remote-changes"))
        .apply()
        .exits(0)
        .says("edits that are not committed");
    converges(&project, &sls("force_reset: true"));
    assert_eq!(project.read("root/code/file"), "three\n");
}

#[test]
#[ignore = "needs python3-venv"]
fn an_environment_follows_its_requirements() {
    let project = project!();
    project
        .copy("tests/salt-cases/cases/run-pip/states", "states")
        .sh("python3 states/wheels.py wheels");
    let wheels = project.path("wheels").display().to_string();
    let sls = format!(
        "{{{{ pillar.root }}}}/env: {{virtualenv.managed: [requirements: 'salt://wanted', find_links: {wheels}, no_index: true]}}"
    );
    converges(
        project.write(
            "states/wanted",
            "\u{feff}# pinned\r\n\r\nOne==1.0  # why\r\nnone; python_version < '3'\r\n",
        ),
        &sls,
    );
    let upgrade = format!(
        "one: {{pip.installed: [bin_env: {{{{ pillar.root }}}}/env/bin/pip, upgrade: true, find_links: {wheels}, no_index: true]}}"
    );
    assert_eq!(
        project.main(&upgrade).apply().exits(0).state("one")["changes"]["packages"][0],
        "one-2.0"
    );
    assert_eq!(project.apply().exits(0).changed(), [""; 0]);
    converges(&project, "one: {pip.removed: [bin_env: {{ pillar.root }}/env]}");
}
