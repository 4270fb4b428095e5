//! Formulas and modules from elsewhere: `fetch`, the lock file, and what the other commands make of them.

use saltern_testkit::{Project, project};

/// Adds a tagged version to the formula's repository, which the project's git ignores.
fn publish(project: &Project, tag: &str, greeting: &str) {
    project.write("upstream/web/init.sls", format!("{{{{ pillar.get('root', '/srv') }}}}/page:\n  file.managed:\n    - contents: {greeting}\n"));
    project.sh(&format!("cd upstream && git init -q && git add -A && git -c user.name=test -c user.email=test@example.test commit -qm next && git tag -f {tag}"));
}

fn site() -> Project {
    let project = project!();
    project.write("upstream/web/unused.sls", "a: no.such").write("upstream/README", "one");
    for (tag, greeting) in [("v1.2.0", "older"), ("1.10", "hello"), ("v2.0.0", "too new")] {
        publish(&project, tag, greeting);
    }
    project.write("saltern.yaml", "dependencies:\n  web: {git: upstream, version: ^1}\n");
    project
        .main("include: [web]")
        .write("states/top.sls", "base: {'*': [main]}")
        .write(".gitignore", "upstream*\nroot\nhome\n");
    project
}

#[test]
fn only_fetch_fetches_and_the_lock_holds_until_an_update() {
    let project = site();
    project.apply().exits(2).says("run `saltern fetch`");
    project.run(&["fetch", "--locked"]).exits(2);
    project.local(&["status"]).exits(0);
    assert!(!project.exists(".saltern") && !project.exists("saltern.lock"));

    project.run(&["fetch"]).exits(0).says("added     web (1.10.0, commit ");
    let lock = project.read("saltern.lock");
    assert!(lock.contains(project.sh("git -C upstream rev-parse 1.10").trim()));
    project.run(&["check"]).exits(0);

    publish(&project, "v1.11.0", "later");
    publish(&project, "1.10", "moved");
    project.sh("rm -r .saltern");
    project.write("saltern.lock", lock.replace('\n', "\r\n")).run(&["fetch", "--locked"]).exits(0);
    project.sh("mv upstream upstream-gone");
    project.apply().exits(0);
    assert_eq!(project.read("root/page"), "hello\n");
    project.run(&["fetch", "--update"]).exits(1).says("download-failed");
    project.sh("mv upstream-gone upstream");
    project.run(&["fetch", "--update", "web"]).exits(0).says("updated   web (1.11.0");

    project.write("saltern.yaml", "dependencies:\n  web: {git: upstream, version: ^3}\n");
    project
        .run(&["check"])
        .exits(2)
        .says("is missing from saltern.lock, or differs there from saltern.yaml");
    project.run(&["fetch"]).exits(2).says("it has v2.0.0, v1.11.0");
}

#[test]
fn content_that_does_not_match_the_lock_is_refused() {
    let project = site();
    project.run(&["fetch"]).exits(0);
    project.commit();
    for damage in [
        "echo >>web/init.sls",
        "rm README",
        "touch web/new.sls",
        "chmod +x README",
        "ln -sf /etc/hostname README",
    ] {
        project.sh(&format!("cd .saltern/dependencies/web-* && {damage}"));
        for command in [&["check"][..], &["diff", "HEAD"], &["apply", "--local"]] {
            project.run(command).exits(2).says("checksum-differs");
        }
        project.run(&["fetch"]).exits(0).says("fetched");
    }
    project.run(&["check"]).exits(0);
}

#[test]
fn a_bump_shows_in_diff_by_its_effects() {
    let project = site();
    project.run(&["fetch"]).exits(0);
    project.commit();
    project.write("upstream/README", "two");
    project.write("upstream/_modules/m/module.yaml", "api: 1\nname: m\nversion: 1.0.0");
    publish(&project, "v1.11.0", "later");
    project.sh("rm -r .saltern");
    project.run(&["fetch", "--update"]).exits(0);
    project.run(&["diff", "HEAD"]).exits(2).says("saltern fetch --revision HEAD");
    project.run(&["fetch", "--locked", "--revision", "HEAD"]).exits(0);
    project.run(&["diff", "HEAD"]).exits(0).says("-hello").says("+later");
    let diff = project.run(&["diff", "HEAD", "--format", "json"]).json();
    let [unknown, unread] = ["unknown_effects", "read_by_nothing"].map(|key| diff[key].to_string());
    assert!(
        unknown.contains("_modules/m/module.yaml") && !unknown.contains("saltern.lock"),
        "{unknown}"
    );
    assert!(
        unread.contains("README")
            && !unread.contains("init.sls")
            && !unread.contains("saltern.lock"),
        "{unread}"
    );
}

#[test]
fn an_archive_may_be_a_module_and_must_stay_as_it_was_locked() {
    let project = project!();
    let manifest = "api: 1\nname: motd\nversion: 1.2.0\nfunctions:\n  text: {script: 'echo 42'}\n";
    project.write("motd-1.2.0/module.yaml", manifest).sh("tar -czf motd-1.2.0.tar.gz motd-1.2.0");
    let wanting = |range: &str| {
        project.write(
            "saltern.yaml",
            format!("dependencies: {{motd: {{archive: motd-1.2.0.tar.gz, version: '{range}'}}}}"),
        )
    };
    wanting("^2").run(&["fetch"]).exits(2).says("has no version within");
    wanting("^1").run(&["fetch"]).exits(0);
    project.local(&["exec", "motd.text"]).exits(0).says("42");

    project.sh("rm -r .saltern && echo >motd-1.2.0/more && tar -czf motd-1.2.0.tar.gz motd-1.2.0");
    project.run(&["fetch"]).exits(2).says("checksum-differs");
    project.sh("ln -s /etc/hostname motd-1.2.0/leak && tar -czf motd-1.2.0.tar.gz motd-1.2.0");
    project.run(&["fetch", "--update"]).exits(2).says("leads out");
    project.sh("tar -czPf motd-1.2.0.tar.gz motd-1.2.0/../motd-1.2.0/more");
    project.run(&["fetch", "--update"]).exits(2).says("not a plain file inside it");
}
