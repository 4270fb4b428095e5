//! The fake OpenStack of `tests/cloud`, whose README lists its names, settings and faults.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{run, wrap};
use crate::{Daemon, Fleet, REPOSITORY};

pub struct FakeCloud {
    /// `host:port`
    place: String,
    /// What puts a command on a fleet's network.
    network: Option<Command>,
    _server: Daemon,
    folder: TempDir,
}

impl FakeCloud {
    /// On a free loopback port. Builds and deletes end at the first look.
    pub fn start() -> Self {
        Self::boot(None, "127.0.0.1")
    }

    /// On the network of `control`.
    pub fn in_fleet(fleet: &Fleet) -> Self {
        Self::boot(
            Some(fleet.on_network_of("control", &Command::new("env"))),
            &Fleet::ipv4("control"),
        )
    }

    fn boot(network: Option<Command>, address: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut serve = Command::new(format!("{REPOSITORY}/tests/cloud/fake/serve"));
        serve.args(["--address", address, "--clouds-yaml"]).arg(folder.path().join("clouds.yaml"));
        serve.env("PYTHONDONTWRITEBYTECODE", "1");
        let log = folder.path().join("log");
        let mut server = Daemon::start(&on(&network, &serve), log.clone());
        server.wait_until(|| std::fs::read_to_string(&log).unwrap().ends_with('\n'));
        let said = server.log();
        let place = said.trim().strip_prefix("http://").unwrap_or_else(|| panic!("{said}")).into();
        let cloud = Self { place, network, _server: server, folder };
        cloud.set(json!({"build_polls": 0, "delete_polls": 0}));
        cloud
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.place)
    }

    pub fn clouds_yaml(&self) -> PathBuf {
        self.folder.path().join("clouds.yaml")
    }

    /// Has `command` use this cloud, whatever the tests' own environment names.
    pub fn lead_here(&self, command: &mut Command) {
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("OS_")
                || upper.ends_with("_PROXY")
                || upper.ends_with("_CA_BUNDLE")
            {
                command.env_remove(name);
            }
        }
        command.env("OS_CLIENT_CONFIG_FILE", self.clouds_yaml()).env("OS_CLOUD", "lab");
    }

    /// `path` follows `/control/`.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.control("POST", path, &body.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.control("GET", path, "")
    }

    pub fn set(&self, settings: Value) {
        self.post("settings", settings);
    }

    /// For the next call that `METHOD /path` matches.
    pub fn fault(&self, action: &str, pattern: &str) {
        self.post("faults", json!({"action": action, "match": pattern}));
    }

    pub fn clear_faults(&self) {
        self.control("DELETE", "faults", "");
    }

    /// `servers`, `ports`, `server_groups` or `calls`
    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.get("state")[kind].as_array().unwrap().clone()
    }

    /// Each call that has changed something, as `METHOD /path`.
    pub fn writes(&self) -> Vec<String> {
        let calls = self
            .all("calls")
            .into_iter()
            .filter(|call| call["status"].as_u64().is_some_and(|it| it < 300));
        let lines = calls.map(|call| {
            format!("{} {}", call["method"].as_str().unwrap(), call["path"].as_str().unwrap())
        });
        lines
            .filter(|line| {
                !line.starts_with("GET") && !line.ends_with("/tokens") && !line.ends_with("/action")
            })
            .collect()
    }

    #[track_caller]
    fn control(&self, method: &str, path: &str, body: &str) -> Value {
        let answer = if self.network.is_some() {
            let mut curl = Command::new("curl");
            curl.args([
                "--disable",
                "--silent",
                "--include",
                "--noproxy",
                "*",
                "--request",
                method,
                "--data-binary",
                body,
            ]);
            run(&mut on(&self.network, curl.arg(format!("{}/control/{path}", self.url())))).stdout
        } else {
            let (mut stream, mut answer) =
                (TcpStream::connect(&self.place).unwrap(), String::new());
            let head = format!(
                "Host: {}\r\nConnection: close\r\nContent-Length: {}",
                self.place,
                body.len()
            );
            stream
                .write_all(
                    format!("{method} /control/{path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes(),
                )
                .unwrap();
            stream.read_to_string(&mut answer).unwrap();
            answer
        };
        assert!(answer.starts_with("HTTP/1.1 2"), "{method} {path}: {answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }
}

fn on(network: &Option<Command>, command: &Command) -> Command {
    wrap(network.iter().fold(Command::new("env"), wrap), command)
}
