//! An orchestration with hooks, phases and a health gate, from each copy of its journal alone.

use std::process::Command;

use saltern_testkit::{ApiServer, Fleet, Project, Run, Running, Sample, project, wait_until};

use super::{RESUME, kill, wait_for_commands};

const SETTINGS: &str = "hooks:
  deploy:
    outer/web: {before: silence, before_host: backup, after_host: report}
";

const DEPLOY: &str = "{% from 'say.jinja' import say %}
prepare:
  salt.function: [name: cmd.run, tgt: '*', arg: [echo prepare >>$HOME/log]]
outer:
  salt.runner: [name: state.orchestrate, mods: nested, require: [prepare]]
{{ say('announce') }}
    - onchanges: [outer]
{{ say('close') }}
    - onchanges: [prepare]
";

const NESTED: &str = "web:
  salt.state: [tgt: '*', phases: [stop, start], health: healthy, batch: 1, irreversible: it is live]
";

/// A command lasts for as long as its `hold-` file is there.
const SAY: &str = "{% macro say(word) %}
{{ word }}:
  cmd.run:
    - name: echo {{ word }} >>$HOME/log; while test -e $HOME/hold-{{ word }}; do sleep 0.05; done
{%- endmacro %}
";

/// Each command of a host, once. The health check is meant to run again, and logs nothing.
const HOST_LOG: &str = "prepare\nbackup\nstop\nstart\nreport\nreported\n";

fn deploy() -> Project {
    let project = project!();
    project.write("saltern.yaml", SETTINGS).write("states/say.jinja", SAY);
    project.write("states/deploy.sls", DEPLOY).write("states/nested.sls", NESTED);
    project.write("states/healthy.sls", "grep start $HOME/log: cmd.run\n");
    let import = "{% from 'say.jinja' import say %}\n";
    for word in ["silence", "backup", "stop", "start"] {
        project.write(&format!("states/{word}.sls"), format!("{import}{{{{ say('{word}') }}}}\n"));
    }
    let report = "{{ say('report') }}\n{{ say('reported') }}\n    - onchanges: [report]\n";
    project.write("states/report.sls", format!("{import}{report}"));
    project
}

fn command(fleet: &Fleet, api: &ApiServer, project: &Project, args: &[&str]) -> Command {
    fleet.command(project, &[args, &["--kubeconfig", &api.kubeconfig()]].concat())
}

/// node1 has finished, node2 is in its last command, and node3 waits.
#[test]
#[ignore = "run by tests/frozen/record"]
fn record() {
    let (fleet, project) = (Fleet::start(3), deploy());
    let api = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    let start = |args: &[&str]| Running::start(&mut command(&fleet, &api, &project, args));
    start(&["orchestrate", "deploy", "--until", "prepare"]).finish().exits(0);
    fleet.sh("node2", "touch ~/hold-reported");
    let runner = start(&["resume"]);
    wait_until("node2's last command", || fleet.sh("node2", "cat ~/log") == HOST_LOG);
    kill(runner);
    fleet.sh("node2", "rm ~/hold-reported");
    wait_for_commands(&fleet, "node2");

    let sample = Sample::to_record("orchestration");
    sample.save_files(&project, "saltern.yaml states");
    let sample = sample.part("fleet");
    sample.save_files(&project, "home/log");
    sample.save_runner(&project);
    sample.save_hosts(&fleet, "/root/log");
    sample.save_cluster(&api);
}

/// For `tests/cli/frozen.rs`: killed in a command of the host's, and in one of the runner's own.
#[test]
#[ignore = "run by tests/frozen/record"]
fn record_on_one_machine() {
    for (name, word) in [("local-host", "reported"), ("local-runner", "announce")] {
        let project = deploy();
        project.write("grains.yaml", "id: web1\n").write("home/log", "");
        project.write(&format!("home/hold-{word}"), "");
        let args = ["orchestrate", "deploy", "--local", "--grains", "grains.yaml"];
        let runner = Running::start(&mut project.command(&args));
        wait_until(word, || project.read("home/log").contains(word));
        kill(runner);
        project.sh("rm home/hold-*");
        wait_until("the command to end", || !project.sh("find home -name status").is_empty());

        let sample = Sample::to_record("orchestration").part(name);
        sample.save_files(&project, "grains.yaml home/log home/.local/state/saltern/host");
        sample.save_runner(&project);
    }
}

#[test]
fn it_is_finished_from_any_one_copy_of_its_journal_and_lock() {
    let fleet = Fleet::start(3);
    let api = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    let on_all = |script| fleet.hosts().iter().map(|it| fleet.sh(it, script)).collect::<Vec<_>>();
    for release in Sample::each("orchestration") {
        for place in ["hosts", "runner", "cluster"] {
            println!("{release:?}, from the {place}");
            let (sample, project) = (release.part("fleet"), project!());
            release.restore_files(&project);
            sample.restore_files(&project);
            on_all("rm -rf /var/lib/saltern");
            sample.restore_hosts(&fleet);
            match place {
                "runner" => sample.restore_runner(&project, Some(&fleet.roster())),
                "cluster" => sample.restore_cluster(&api),
                _ => {}
            }
            if place != "hosts" {
                on_all("cd /var/lib/saltern; rm -r journal lock.*");
            }
            let run = |args: &[&str]| match place {
                "cluster" => Run::from(command(&fleet, &api, &project, args).output().unwrap()),
                _ => fleet.run(&project, &[args, &["--no-cluster"]].concat()),
            };
            run(&["status"]).exits(0).says("finished: node1").says("outer/web: it is live");
            run(&["resume"]).exits(2).says("admin@runner").says("add --take-over");
            run(&RESUME).exits(0).says("orchestration deploy: finished");
            assert_eq!(on_all("cat ~/log"), [HOST_LOG; 3]);
            assert_eq!(project.read("home/log"), "silence\nannounce\nclose\n");
        }
    }
}
