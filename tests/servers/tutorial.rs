//! docs/tutorial.md, followed on two hosts.

use std::process::Command;

use saltern_testkit::{Fleet, Run, project};

/// Whether the parts of `shown` between its `...` are in `output`, in order.
fn shows(output: &str, shown: &str) -> bool {
    let mut rest = output;
    shown.split("...").all(|part| {
        let found = rest.split_once(part.trim_matches('\n'));
        found.inspect(|(_, after)| rest = after).is_some()
    })
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let (fleet, project) = (Fleet::start(2), project!());
    let (binary, config) = (project.binary().display(), fleet.ssh_config());
    project.write(
        "bin/saltern",
        format!("#!/bin/sh\nexec '{binary}' \"$@\" --ssh-config '{}'\n", config.display()),
    );
    project.sh("chmod +x bin/saltern; git config --global user.name test; git config --global user.email test@example.test");
    let (mut folder, mut digest, mut wrong, mut ran) = ("", String::new(), Vec::new(), 0);
    for block in include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        if language != "console" {
            let (heading, text) = body.split_once('\n').unwrap();
            project.write(&format!("site/{}", heading.trim_matches(['#', ' ', '{', '}'])), text);
            continue;
        }
        for step in body.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let script = format!(
                "exec 2>&1; PATH=$HOME/../bin:$PATH; cd \"$HOME/../{folder}\"; {}",
                line.replace("DIGEST", &digest)
            );
            let mut shell = Command::new("sh");
            shell.args(["-c", &script]).env("HOME", project.path("home"));
            let output =
                Run::from(fleet.inside("control", &shell).output().unwrap()).exits(0).stdout;
            wrong.extend((!shows(&output, shown)).then(|| format!("$ {line}\n{output}")));
            folder = line.strip_prefix("cd ").unwrap_or(folder);
            if let Some((_, rest)) = output.split_once("--expect ") {
                digest = rest.split_whitespace().next().unwrap().into();
            }
            ran += 1;
        }
    }
    assert!(wrong.is_empty() && ran > 10, "{}", wrong.join("\n"));
    assert_eq!(
        fleet.sh("node1", "cat /etc/motd"),
        "Welcome to web1.\nProblems? Write to help@example.com.\n"
    );
}
