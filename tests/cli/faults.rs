//! A runner that is interrupted, killed or left without a reader, and a machine with no ssh.

use std::fs;
use std::process::Stdio;

use saltern_testkit::{Project, Run, Running, project, wait_until};

const APPLY: [&str; 5] = ["apply", "main", "--local", "--format", "json"];

/// A run whose first state waits, and the `/proc` entry of the process that it waits for.
fn start_waiting() -> (Project, Running, String) {
    let project = project!();
    let root = project.path("root");
    project.main(&format!(
        "
slow: {{cmd.run: [name: sleep 600 & echo $! >new; mv new pid; wait, cwd: {root:?}]}}
after: {{cmd.run: [name: touch after, cwd: {root:?}]}}
"
    ));
    let running = Running::start(&mut project.command(&APPLY));
    wait_until("the command to begin", || project.exists("root/pid"));
    let stat = format!("/proc/{}/stat", project.read("root/pid").trim());
    (project, running, stat)
}

fn is_alive(stat: &str) -> bool {
    fs::read_to_string(stat).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn an_interrupt_ends_the_command_and_still_gives_a_report() {
    for signal in ["INT", "TERM"] {
        let (project, running, stat) = start_waiting();
        running.signal(signal);
        let run = running.finish().exits(1).says("interrupted");
        assert_eq!(
            (&run.json()["ok"], &run.state("slow")["result"]),
            (&false.into(), &false.into())
        );
        assert!(!is_alive(&stat) && !project.exists("root/after"));
    }
}

#[test]
fn a_killed_runner_takes_its_command_with_it() {
    let (project, running, stat) = start_waiting();
    running.signal("KILL");
    wait_until("the command to end", || !is_alive(&stat));
    assert!(!project.exists("root/after"));
}

fn apply_with_outputs_closed(project: &Project) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command(&["apply", "main", "--local", "-v"]);
    command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
}

#[test]
fn a_closed_output_pipe_stops_nothing_and_keeps_the_exit_status() {
    let project = project!();
    let last = format!("last: {{cmd.run: [name: touch done, cwd: {:?}]}}\n", project.path("root"));
    project.main(&format!("first: {{cmd.run: [name: echo hello]}}\n{last}"));
    assert_eq!(apply_with_outputs_closed(&project), Some(0));
    assert!(project.exists("root/done"));
    project.main("first: {cmd.run: [name: exit 1]}");
    assert_eq!(apply_with_outputs_closed(&project), Some(1));
}

#[test]
fn a_command_cannot_take_the_runners_own_input() {
    let project = project!();
    project.main("reader: {cmd.run: [name: wc -c]}").write("typed", "meant for the next program\n");
    let typed = Stdio::from(fs::File::open(project.path("typed")).unwrap());
    let run = Run::from(project.command(&APPLY).stdin(typed).output().unwrap()).exits(0);
    assert_eq!(run.state("reader")["changes"]["stdout"], "0");
}

#[test]
fn a_command_that_kills_the_shell_is_a_failure() {
    let project = project!();
    project.main("{a: {cmd.run: [name: kill -KILL 0]}, b: {cmd.run: [name: 'true']}}");
    let run = project.apply().exits(1).says("connection was lost");
    assert_eq!(run.states().len(), 1);
}

#[test]
fn without_ssh_the_message_says_what_to_install() {
    let project = project!();
    project.main("a: test.nop").write("roster", "web1: web1.invalid");
    let mut command = project.command(&["apply", "main", "--roster", "roster"]);
    let run = Run::from(command.env("PATH", project.path("root")).output().unwrap());
    run.exits(1).says("install the OpenSSH client");
}

#[test]
fn two_runs_that_edit_one_file_lose_none_of_each_others_lines() {
    let project = project!();
    project.write("root/shared", "").main(
        "{% for n in range(40) %}
line-{{ n }}:
  file.append: [name: {{ pillar.root }}/shared, text: {{ pillar.run }}-{{ n }}.]
pause-{{ n }}:
  cmd.run: [name: 'true']
{% endfor %}",
    );
    let runs = ["a", "b"].map(|run| {
        let pillar = serde_json::json!({"root": project.path("root"), "run": run}).to_string();
        Running::start(project.command(&APPLY).args(["--pillar", &pillar]))
    });
    for run in runs {
        run.finish().exits(0);
    }
    assert_eq!(project.sh("ls -A root; sort -u root/shared | wc -l"), "shared\n80\n");
}
