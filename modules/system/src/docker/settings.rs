//! A container's settings: as `docker create` takes them, and as `docker inspect` shows them.

use saltern_contract::{Args, Kind, Parameter, Signature};
use saltern_model::{Diagnostic, Map, Value};
use serde_json::Value as Json;

use crate::common::old_and_new;

/// The argument, docker's option, and where `docker inspect` has it.
const PLAIN: [(&str, &str, &str); 10] = [
    ("binds", "--volume", "/HostConfig/Binds"),
    ("cap_add", "--cap-add", "/HostConfig/CapAdd"),
    ("cap_drop", "--cap-drop", "/HostConfig/CapDrop"),
    ("dns", "--dns", "/HostConfig/Dns"),
    ("extra_hosts", "--add-host", "/HostConfig/ExtraHosts"),
    ("network_mode", "--network", "/HostConfig/NetworkMode"),
    ("log_driver", "--log-driver", "/HostConfig/LogConfig/Type"),
    ("hostname", "--hostname", "/Config/Hostname"),
    ("user", "--user", "/Config/User"),
    ("working_dir", "--workdir", "/Config/WorkingDir"),
];

pub fn declare(signature: Signature) -> Signature {
    let texts = || Kind::list_of(Kind::Text);
    PLAIN
        .iter()
        .fold(signature, |it, (name, option, _)| {
            it.optional(name, texts(), &format!("As docker's `{option}`."))
        })
        .with(Parameter::new("command", Kind::Any, "The command, as text or words.").alias("cmd"))
        .optional("entrypoint", Kind::Text, "One program.")
        .with(
            Parameter::new(
                "environment",
                Kind::Any,
                "A map, or a list of `NAME=value`. Reports show only the names.",
            )
            .alias("env"),
        )
        .optional("labels", Kind::Any, "A map, or a list of `name=value`.")
        .with(
            Parameter::new("port_bindings", texts(), "Each as `[ADDRESS:]HOST_PORT:PORT[/udp]`.")
                .alias("publish"),
        )
        .with(
            Parameter::new("restart_policy", Kind::Text, "Such as `always` or `on-failure:5`.")
                .alias("restart"),
        )
        .flag("privileged", false, "As docker's `--privileged`.")
        .unsupported(&[
            "networks",
            "ports",
            "volumes",
            "volumes_from",
            "links",
            "devices",
            "log_opt",
            "mem_limit",
            "watch_action",
            "skip_translate",
        ])
}

pub struct Settings {
    args: Args,
    pub variables: Vec<String>,
    labels: Vec<String>,
    command: Vec<String>,
    /// As `ADDRESS:HOST_PORT:PORT/PROTOCOL`.
    ports: Vec<String>,
}

fn pairs(items: &[Value]) -> Vec<String> {
    let each = |item: &Value| {
        item.as_map().map_or_else(
            || vec![item.to_string()],
            |map| map.iter().map(|(key, it)| format!("{key}={it}")).collect(),
        )
    };
    items.iter().flat_map(each).collect()
}

fn texts(json: Option<&Json>) -> Vec<String> {
    pairs(Value::from(json.cloned().unwrap_or_default()).items())
        .into_iter()
        .filter(|it| !it.is_empty())
        .collect()
}

fn port(written: &str) -> Option<String> {
    let (rest, protocol) = written.split_once('/').unwrap_or((written, "tcp"));
    let mut parts = rest.rsplitn(3, ':');
    let (inner, outer) = (parts.next()?.parse::<u16>().ok()?, parts.next()?.parse::<u16>().ok()?);
    Some(format!("{}:{outer}:{inner}/{protocol}", parts.next().unwrap_or_default()))
}

impl Settings {
    pub fn read(args: &Args) -> Result<Self, Diagnostic> {
        let variables = pairs(args.list("environment"));
        if variables.iter().any(|it| !it.contains('=') || it.contains('\n')) {
            return Err(args
                .invalid("environment", "a variable has no value, or a line break")
                .hint("write `NAME: value`"));
        }
        let command = match args.get("command") {
            Some(Value::Text(text)) => shlex::split(text).ok_or_else(|| {
                args.invalid("command", "the command has an unclosed quote").hint("close it")
            })?,
            _ => args.texts("command"),
        };
        let ports = args.texts("port_bindings").iter().map(|it| port(it)).collect::<Option<_>>();
        let unfit = || {
            args.invalid("port_bindings", "a port is not written as `HOST_PORT:PORT`")
                .hint("name single ports, in quotes")
        };
        Ok(Self {
            args: args.clone(),
            variables,
            labels: pairs(args.list("labels")),
            command,
            ports: ports.ok_or_else(unfit)?,
        })
    }

    pub fn arguments(&self, image: &str) -> Vec<String> {
        let own = [
            ("entrypoint", "--entrypoint", ""),
            ("port_bindings", "--publish", ""),
            ("restart_policy", "--restart", ""),
        ];
        let options = PLAIN.iter().chain(&own).flat_map(|(key, option, _)| {
            self.args.texts(key).into_iter().map(move |it| format!("{option}={it}"))
        });
        let labels = self.labels.iter().map(|it| format!("--label={it}"));
        let rest = self
            .args
            .flag("privileged")
            .then(|| "--privileged".into())
            .into_iter()
            .chain([image.into()]);
        options.chain(labels).chain(rest).chain(self.command.clone()).collect()
    }

    /// `image` is null if the host lacks it. What the state does not give, the image does.
    pub fn differences(&self, old: &Json, image: &Json) -> Map {
        let mut found = Map::default();
        let mut compare = |key: &str, old: Vec<String>, new: Vec<String>| {
            found.extend(
                (old != new).then(|| (key.into(), old_and_new(Value::list(old), Value::list(new)))),
            );
        };
        if old["Image"] != image["Id"] {
            compare(
                "image",
                texts(old.get("Image")),
                vec![self.args.required_text("image").into()],
            );
            return found;
        }
        let sorted = |mut items: Vec<String>| {
            items.sort();
            items
        };
        let or_images = |own: Vec<String>, place: &str| {
            if own.is_empty() { texts(image.pointer(place)) } else { own }
        };
        for (key, _, place) in PLAIN {
            let plain = |items: Vec<String>| {
                sorted(items.iter().map(|it| it.trim_start_matches("CAP_").into()).collect())
            };
            let (old, new) = (texts(old.pointer(place)), or_images(self.args.texts(key), place));
            let is_dockers = matches!(key, "hostname" | "log_driver")
                || key == "network_mode" && (old == ["default"] || old == ["bridge"]);
            if !(new.is_empty() && is_dockers) {
                compare(key, plain(old), plain(new));
            }
        }
        let entrypoint = self.args.texts("entrypoint");
        let command = if entrypoint.is_empty() {
            or_images(self.command.clone(), "/Config/Cmd")
        } else {
            self.command.clone()
        };
        compare(
            "command",
            texts(old.pointer("/Config/Cmd")),
            command.into_iter().filter(|it| !it.is_empty()).collect(),
        );
        compare(
            "entrypoint",
            texts(old.pointer("/Config/Entrypoint")),
            or_images(entrypoint, "/Config/Entrypoint"),
        );
        compare(
            "privileged",
            vec![old["HostConfig"]["Privileged"].to_string()],
            vec![self.args.flag("privileged").to_string()],
        );
        let policy = &old["HostConfig"]["RestartPolicy"];
        let tries = policy["MaximumRetryCount"]
            .as_u64()
            .filter(|it| *it > 0)
            .map(|it| format!(":{it}"))
            .unwrap_or_default();
        let policy = format!(
            "{}{tries}",
            policy["Name"].as_str().filter(|it| !it.is_empty()).unwrap_or("no")
        );
        compare(
            "restart_policy",
            vec![policy],
            vec![self.args.text("restart_policy").unwrap_or("no").into()],
        );
        let bound = old["HostConfig"]["PortBindings"].as_object().into_iter().flatten().flat_map(
            |(inner, all)| {
                let text = |it: &Json, key| it[key].as_str().unwrap_or_default().to_owned();
                all.as_array().into_iter().flatten().map(move |it| {
                    format!("{}:{}:{inner}", text(it, "HostIp"), text(it, "HostPort"))
                })
            },
        );
        let unbracketed = self.ports.iter().map(|it| it.replace(['[', ']'], ""));
        compare("port_bindings", sorted(bound.collect()), sorted(unbracketed.collect()));
        for (key, place, own) in [
            ("environment", "/Config/Env", &self.variables),
            ("labels", "/Config/Labels", &self.labels),
        ] {
            let by_name = |all: Vec<String>| -> std::collections::BTreeMap<String, String> {
                all.iter()
                    .map(|it| it.split_once('=').unwrap_or((it, "")))
                    .map(|(name, it)| (name.into(), it.into()))
                    .collect()
            };
            let (old, new) = (
                by_name(texts(old.pointer(place))),
                by_name([texts(image.pointer(place)), own.clone()].concat()),
            );
            let names: std::collections::BTreeSet<_> = old
                .keys()
                .chain(new.keys())
                .filter(|name| old.get(*name) != new.get(*name))
                .collect();
            found.extend((!names.is_empty()).then(|| (key.into(), Value::list(names))));
        }
        found
    }
}
