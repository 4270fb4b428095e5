//! A project with instance groups, and the cloud that it rolls.

use std::process::Command;

use saltern_testkit::{FakeCloud, Project, Run, Running, project};
use serde_json::{Value, json};

pub const NO_PAUSES: [&str; 4] = [
    "--bastion-interval=0",
    "--control-plane-interval=0",
    "--node-interval=0",
    "--post-drain-delay=0",
];

pub const CREATE_SERVER: &str = "^POST .*/servers$";
pub const DELETE_SERVER: &str = "^DELETE .*/servers/";

pub struct Site {
    pub project: Project,
    pub cloud: FakeCloud,
    /// With none, every roll is `--cloudonly`.
    kubeconfig: Option<String>,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

impl Site {
    pub fn new(cloud: FakeCloud, kubeconfig: Option<String>) -> Self {
        let project = project!();
        project.write("pillar/top.sls", "base: {'*': [roll]}");
        project.write("states/join.sh", "#!/bin/sh\njoin {{ server.name }} {{ join.token }}\n");
        Self { project, cloud, kubeconfig }
    }

    /// A group is of nodes on `image`, unless it says otherwise.
    pub fn declare(&self, image: &str, groups: Value) {
        let defaults =
            json!({"role": "node", "image": image, "flavor": "small", "networks": "cluster"});
        let pillar = json!({"roll": {"cluster": "lab", "defaults": defaults, "groups": groups}});
        self.project.write("pillar/roll.sls", format!("{pillar:#}"));
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        self.cloud.lead_here(&mut command);
        if let Some(kubeconfig) = &self.kubeconfig {
            command.args(["--kubeconfig", kubeconfig]);
        }
        if args[0] == "roll" && !args.contains(&"adopt") {
            command.args(NO_PAUSES).args(self.kubeconfig.is_none().then_some("--cloudonly"));
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn roll(&self, flags: &[&str]) -> Run {
        self.run(&[&["roll", "--yes"], flags].concat())
    }

    /// The words of a group's line in the preview.
    #[track_caller]
    pub fn row(&self, group: &str, flags: &[&str]) -> String {
        let table = self.run(&[&["roll"], flags].concat()).exits(0).stdout;
        let line = table.lines().find(|line| line.starts_with(&format!("{group} "))).unwrap();
        line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
    }

    /// Starts a command, and returns once the cloud holds the call that `fault` means.
    #[track_caller]
    pub fn hold(&self, args: &[&str], fault: Value) -> Running {
        self.cloud.post("faults", fault.clone());
        let running = Running::start(&mut self.command(args));
        if self.cloud.get("held?wait=30")["held"].is_null() {
            panic!("no call was held for {fault}:\n{}", running.finish().output());
        }
        running
    }

    #[track_caller]
    pub fn kill(&self, args: &[&str], fault: Value) {
        assert!(self.kill_if_reached(args, fault), "it ended before that call");
    }

    /// With SIGKILL. A command that never makes the call has to succeed.
    #[track_caller]
    pub fn kill_if_reached(&self, args: &[&str], fault: Value) -> bool {
        self.cloud.post("faults", fault);
        let mut running = Running::start(&mut self.command(args));
        while self.cloud.get("held?wait=0.5")["held"].is_null() {
            if running.has_ended() {
                running.finish().exits(0);
                self.cloud.clear_faults();
                return false;
            }
        }
        drop(running);
        self.cloud.post("release", json!({}));
        true
    }

    /// Oldest first.
    pub fn servers(&self, group: &str) -> Vec<Value> {
        let all = self.cloud.all("servers").into_iter();
        all.filter(|server| server["metadata"]["saltern_group"] == group).collect()
    }

    pub fn names(&self, group: &str) -> Vec<String> {
        self.servers(group).iter().map(|server| text(&server["name"]).into()).collect()
    }

    pub fn change(&self, server: &Value, rest: &str, body: Value) {
        self.cloud.post(&format!("servers/{}{rest}", text(&server["id"])), body);
    }

    /// Each create and delete of a server since the first `skipped` writes, as `+` and `-`.
    pub fn story(&self, skipped: usize) -> String {
        let sign = |line: &String| match line.split_once(' ')? {
            ("POST", path) if path.ends_with("/servers") => Some('+'),
            ("DELETE", path) if path.contains("/servers/") => Some('-'),
            _ => None,
        };
        self.cloud.writes().iter().skip(skipped).filter_map(sign).collect()
    }

    /// By the cloud's own account: `size` members on `image`, and no port without a server.
    #[track_caller]
    pub fn assert_whole(&self, group: &str, size: usize, image: &str) {
        let state = self.cloud.get("state");
        let list = |kind: &str| state[kind].as_array().unwrap();
        let image = &list("images").iter().find(|it| it["name"] == image).unwrap()["id"];
        let servers = self.servers(group);
        let is_current = |it: &&Value| {
            it["image"] == *image
                && it["status"] == "ACTIVE"
                && it["deleting"] == false
                && it["metadata"]["saltern_stage"] == "member"
        };
        assert_eq!(
            (servers.len(), servers.iter().filter(is_current).count()),
            (size, size),
            "{servers:#?}"
        );
        for port in list("ports").iter().filter(|port| port["description"] == "saltern_owner=lab") {
            assert!(
                list("servers").iter().any(|it| it["id"] == port["device_id"]),
                "leaked: {port}"
            );
        }
    }
}
