//! The instance groups, as the pillar declares them under `roll`.

use std::collections::BTreeMap;
use std::sync::Arc;

use saltern_cluster::roll;
use saltern_cluster::roll::{Amount, Pace, Role};
use saltern_contract::{Args, Kind, Signature};
use saltern_engine::{Fleet, HostError};
use saltern_model::{Argument, Code, Diagnostic, Map, Position, Value, did_you_mean};
use saltern_transport::{Roster, RosterEntry};

use crate::openstack::{BootVolume, Cloud, PortSpec};
use crate::options::RollRequest;

/// Of the random end of a server's name.
pub(crate) const SUFFIX_LENGTH: usize = 6;

/// A server's name becomes its host name.
const LONGEST_NAME: usize = 63;
const LARGEST_GROUP: usize = 10_000;

pub(crate) struct Declared {
    pub cluster: String,
    pub cloud: Option<String>,
    /// In the order that they are rolled.
    pub groups: Vec<Group>,
}

#[derive(Clone)]
pub(crate) struct Group {
    pub name: String,
    /// What its servers' names begin with.
    pub prefix: String,
    pub role: Role,
    pub size: usize,
    pub image: String,
    pub flavor: String,
    pub boot_volume: Option<BootVolume>,
    /// One for each of its networks, with names as they are written.
    pub ports: Vec<PortSpec>,
    pub floating_ips: Vec<String>,
    /// Each pool, and the port of its members.
    pub pools: Vec<(String, u64)>,
    pub security_groups: Vec<String>,
    pub server_group: Option<String>,
    pub key_name: Option<String>,
    pub availability_zone: Option<String>,
    pub config_drive: bool,
    /// The text itself, or a `salt://` template.
    pub user_data: String,
    pub metadata: BTreeMap<String, String>,
    /// As in a roster entry.
    pub ssh: Option<Value>,
    pub joins_by_ssh: bool,
    pub has_etcd: bool,
    /// saltern makes each server's host key, and the user data installs it.
    pub supplies_host_key: bool,
    /// For a server that has joined.
    pub states: Vec<String>,
    /// The orchestrations of `after_join` and `before_retire`.
    pub hooks: Vec<String>,
    max_surge: Option<String>,
    max_unavailable: Option<String>,
    /// As the pillar has them, with every key, so that a template need not ask whether it is there.
    settings: Value,
}

fn top_signature() -> Signature {
    Signature::new("")
        .required(
            "cluster",
            Kind::Text,
            "It marks the servers that belong to this cluster, and is the prefix of their names.",
        )
        .optional("cloud", Kind::Text, "")
        .optional("defaults", Kind::Map, "")
        .required("groups", Kind::Map, "It maps each group's name to its settings.")
}

fn group_signature() -> Signature {
    let names = || Kind::list_of(Kind::Text);
    let policies = ["anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity"];
    let signature = Signature::new("")
        .required("role", Kind::Text, "It is bastion, control-plane or node.")
        .required("size", Kind::Int, "It is the number of servers.")
        .required("image", Kind::Text, "It is a name or an id.")
        .required("flavor", Kind::Text, "It is a name or an id.")
        .required("networks", names(), "A server gets a port on each.")
        .optional("server_group_policy", Kind::one_of(&policies), "")
        .optional("boot_volume", Kind::Int, "")
        .flag("config_drive", false, "")
        .optional("join", Kind::one_of(&["user_data", "ssh"]), "")
        .default("etcd", Kind::one_of(&["stacked", "external"]), "stacked", "")
        .default("host_key", Kind::one_of(&["console", "supplied"]), "console", "");
    let texts = [
        "boot_volume_type",
        "server_group",
        "key_name",
        "availability_zone",
        "user_data",
        "max_surge",
        "max_unavailable",
    ];
    let lists = ["security_groups", "floating_ips", "states", "before_retire", "after_join"];
    let maps = ["ports", "pools", "metadata", "ssh", "drain", "join_config"];
    (texts.map(|key| (key, Kind::Text)).into_iter())
        .chain(lists.map(|key| (key, names())))
        .chain(maps.map(|key| (key, Kind::Map)))
        .fold(signature, |signature, (key, kind)| signature.optional(key, kind, ""))
}

pub(crate) fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidRoll, message)
}

/// The pillar keeps no lines, so `path` says where a mistake is.
fn bind(signature: &Signature, path: &str, value: &Value) -> Result<Args, Vec<Diagnostic>> {
    let nowhere = Position::new("", 0);
    let given = value.as_map().ok_or_else(|| {
        invalid(format!("`{path}` in the pillar is {}", value.kind())).hint("write a map")
    })?;
    let argument = |value: &Value| Argument { value: value.clone(), position: nowhere.clone() };
    let given: Vec<_> =
        given.iter().map(|(key, value)| (key.to_string(), argument(value))).collect();
    let (given, mut findings) = (given.iter().map(|(key, it)| (key.as_str(), it)), Vec::new());
    signature.bind(path, &nowhere, given, &mut findings).ok_or_else(|| {
        let placed = |found: Diagnostic| {
            let message = format!("in the pillar, {}", found.message);
            Diagnostic { hint: found.hint, ..invalid(message) }
        };
        findings.into_iter().map(placed).collect()
    })
}

fn ports(group: &str, args: &Args) -> Result<Vec<PortSpec>, Vec<Diagnostic>> {
    let signature = Signature::new("")
        .optional("subnets", Kind::list_of(Kind::Text), "")
        .optional("allowed_address_pairs", Kind::list_of(Kind::Text), "")
        .optional("port_security", Kind::Bool, "");
    let plain = |network| PortSpec { network, ..PortSpec::default() };
    let mut all: Vec<_> = args.texts("networks").into_iter().map(plain).collect();
    for (network, settings) in args.map("ports").into_iter().flatten() {
        let path = format!("roll:groups:{group}:ports:{network}");
        let own = bind(&signature, &path, settings)?;
        let port =
            all.iter_mut().find(|it| it.network == network.to_string()).ok_or_else(|| {
                invalid(format!("`{path}` in the pillar matches none of the group's networks"))
                    .hint("spell it as under `networks`")
            })?;
        port.subnets = own.texts("subnets");
        port.allowed_address_pairs = own.texts("allowed_address_pairs");
        port.port_security = own.get("port_security").and_then(Value::as_bool);
    }
    Ok(all)
}

fn refuse_odd_name(kind: &str, name: &str) -> Result<(), Diagnostic> {
    let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    if name.chars().all(is_plain) && !name.is_empty() && !name.starts_with('-') {
        return Ok(());
    }
    Err(invalid(format!("{name:?} cannot name a {kind}, as it becomes part of host names"))
        .hint("use lower-case letters, digits and `-`"))
}

impl Declared {
    pub async fn read(fleet: &Arc<Fleet>) -> Result<Self, Vec<Diagnostic>> {
        let pillar = fleet.runner.pillar(fleet).await.map_err(HostError::into_diagnostics)?;
        let declaration = pillar.get("roll").ok_or_else(|| {
            invalid("the pillar has no `roll`, which declares the instance groups").hint(
                "write it as docs/roll.md shows, and have pillar/top.sls give it to '*' or to _runner",
            )
        })?;
        let args = bind(&top_signature(), "roll", declaration)?;
        let cluster = args.required_text("cluster");
        refuse_odd_name("cluster", cluster)?;
        let (mut groups, mut errors) = (Vec::new(), Vec::new());
        for (name, own) in args.map("groups").into_iter().flatten() {
            let mut settings = args.get("defaults").cloned().unwrap_or_default();
            settings.merge(own.clone());
            match Group::read(cluster, name.to_string(), &settings) {
                Ok(group) => groups.push(group),
                Err(found) => errors.extend(found),
            }
        }
        groups.sort_by(|one, other| (one.role, &one.name).cmp(&(other.role, &other.name)));
        let cloud = args.text("cloud").map(String::from);
        if errors.is_empty() {
            Ok(Self { cluster: cluster.into(), cloud, groups })
        } else {
            Err(errors)
        }
    }

    pub fn cloud(&self) -> Result<Arc<Cloud>, Diagnostic> {
        Ok(Cloud::named(self.cloud.as_deref())?)
    }

    pub fn group(&self, name: &str) -> Result<&Group, Diagnostic> {
        self.groups.iter().find(|group| group.name == name).ok_or_else(|| {
            let names: Vec<_> = self.groups.iter().map(|group| group.name.as_str()).collect();
            let hint = did_you_mean(name, &names)
                .unwrap_or_else(|| format!("the groups are {}", names.join(", ")));
            invalid(format!("the pillar declares no instance group `{name}`")).hint(hint)
        })
    }

    pub fn chosen(&self, request: &RollRequest) -> Result<Vec<&Group>, Diagnostic> {
        request.groups.iter().try_for_each(|name| self.group(name).map(drop))?;
        let roles = request.roles()?;
        let is_chosen = |group: &&Group| {
            (request.groups.is_empty() || request.groups.contains(&group.name))
                && (roles.is_empty() || roles.contains(&group.role))
        };
        let chosen: Vec<_> = self.groups.iter().filter(is_chosen).collect();
        if chosen.is_empty() {
            return Err(invalid("no instance group is chosen")
                .hint("declare one under `roll:groups`, or widen --instance-group and --instance-group-roles"));
        }
        Ok(chosen)
    }

    /// What every file of the playbook is told.
    pub fn to_map(&self) -> Map {
        [
            ("cluster".into(), self.cluster.as_str().into()),
            ("cloud".into(), self.cloud.clone().into()),
        ]
        .into_iter()
        .collect()
    }
}

impl Group {
    fn read(cluster: &str, name: String, settings: &Value) -> Result<Self, Vec<Diagnostic>> {
        refuse_odd_name("group", &name)?;
        let args = bind(&group_signature(), &format!("roll:groups:{name}"), settings)?;
        let size = args.int("size").and_then(|size| usize::try_from(size).ok());
        let role = Role::named(args.required_text("role")).ok_or_else(|| {
            invalid(format!(
                "instance group `{name}` has the role `{}`",
                args.required_text("role")
            ))
            .hint(format!("the roles are {}", Role::NAMES.join(", ")))
        })?;
        let text = |key| args.text(key).map(String::from);
        let whole = |value: Option<&Value>| {
            value.and_then(|it| it.to_string().parse().ok()).unwrap_or_default()
        };
        let metadata = args.map("metadata").into_iter().flatten();
        let keys = group_signature().parameters.into_iter().map(|parameter| parameter.name);
        let group = Self {
            prefix: format!("{cluster}-{name}-"),
            role,
            size: size.unwrap_or(usize::MAX),
            ports: ports(&name, &args)?,
            name,
            image: args.required_text("image").into(),
            flavor: args.required_text("flavor").into(),
            boot_volume: (args.get("boot_volume").or(args.get("boot_volume_type"))).map(|_| {
                BootVolume { size: whole(args.get("boot_volume")), kind: text("boot_volume_type") }
            }),
            floating_ips: args.texts("floating_ips"),
            pools: (args.map("pools").into_iter().flatten())
                .map(|(pool, port)| (pool.to_string(), whole(Some(port))))
                .collect(),
            security_groups: args.texts("security_groups"),
            server_group: text("server_group"),
            key_name: text("key_name"),
            availability_zone: text("availability_zone"),
            config_drive: args.flag("config_drive"),
            user_data: text("user_data").unwrap_or_default(),
            metadata: metadata.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            ssh: args.get("ssh").cloned(),
            joins_by_ssh: args.text("join").map_or(role == Role::ControlPlane, |how| how == "ssh"),
            has_etcd: role == Role::ControlPlane && args.text("etcd") == Some("stacked"),
            supplies_host_key: args.text("host_key") == Some("supplied"),
            states: args.texts("states"),
            hooks: [args.texts("after_join"), args.texts("before_retire")].concat(),
            max_surge: text("max_surge"),
            max_unavailable: text("max_unavailable"),
            settings: Value::map(keys.map(|key| (key.clone(), args.get(&key).cloned()))),
        };
        group.refuse_nonsense()?;
        group.shape(&RollRequest::default())?;
        roster_entry(&group, "server", "192.0.2.1")?;
        Ok(group)
    }

    fn refuse_nonsense(&self) -> Result<(), Diagnostic> {
        let (problem, hint) = if self.size > LARGEST_GROUP {
            ("has no usable `size`", "give a number from 0 to 10000")
        } else if self.size == 0 && self.role == Role::ControlPlane {
            ("would leave its control plane with no server", "give a `size` of 1 or more")
        } else if self.prefix.len() + SUFFIX_LENGTH > LONGEST_NAME {
            ("would have host names of over 63 characters", "shorten its name or the cluster's")
        } else if self.ports.is_empty() {
            ("has no network", "name one under `networks`")
        } else if self.boot_volume.as_ref().is_some_and(|it| it.size == 0) {
            ("has no usable `boot_volume`", "give its size in GiB")
        } else if (1..self.size).contains(&self.floating_ips.len()) {
            ("has fewer `floating_ips` than servers", "give one for each")
        } else if self.pools.iter().any(|(_, port)| !(1..=65535).contains(port)) {
            ("has a pool with no usable port", "write `pools: {NAME: PORT}`")
        } else if self.role == Role::Bastion && self.joins_by_ssh {
            (
                "has the bastion role, and bastions do not join the cluster",
                "set its `join` to user_data",
            )
        } else if self.metadata.keys().any(|key| key.starts_with("saltern_")) {
            (
                "has `metadata` that begins with saltern_",
                "those keys are reserved for the roll; rename it",
            )
        } else {
            return Ok(());
        };
        Err(self.invalid(problem).hint(hint))
    }

    pub fn invalid(&self, problem: impl std::fmt::Display) -> Diagnostic {
        invalid(format!("instance group `{}` {problem}", self.name))
    }

    /// The flags win over the pillar, but are not meant for the control plane.
    pub fn shape(&self, request: &RollRequest) -> Result<roll::Group, Diagnostic> {
        let refuse = |error| {
            self.invalid(format!("cannot be rolled this way: {error}"))
                .hint("see its `max_surge` and `max_unavailable`, and the flags of those names")
        };
        let own = |text: &Option<String>| {
            text.as_deref().map(str::parse::<Amount>).transpose().map_err(refuse)
        };
        let (surge, unavailable) = (own(&self.max_surge)?, own(&self.max_unavailable)?);
        let flags = request.amounts()?;
        let pace = match self.role {
            Role::ControlPlane => Pace::of_control_plane(self.size, surge, unavailable),
            _ => Pace::new(self.size, flags[0].or(surge), flags[1].or(unavailable)),
        };
        Ok(roll::Group { role: self.role, size: self.size, pace: pace.map_err(refuse)? })
    }

    /// The random end of a name that a roll of this group has chosen.
    pub fn suffix_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9');
        let suffix = name.strip_prefix(&self.prefix)?;
        (suffix.len() == SUFFIX_LENGTH && suffix.chars().all(is_plain)).then_some(suffix)
    }

    /// For the playbook.
    pub fn to_value(&self) -> Value {
        let mut group = self.settings.clone();
        group.merge(Value::map([
            ("name", Value::from(&self.name)),
            ("role", self.role.name().into()),
            ("join", if self.joins_by_ssh { "ssh" } else { "user_data" }.into()),
            ("has_etcd", self.has_etcd.into()),
            // It may hold a password, and the playbook has no use for it.
            ("ssh", self.ssh.is_some().into()),
        ]));
        group
    }
}

/// How a server of this group is logged in to.
pub(crate) fn roster_entry(
    group: &Group,
    name: &str,
    address: &str,
) -> Result<RosterEntry, Vec<Diagnostic>> {
    let mut settings = group.ssh.clone().unwrap_or_else(|| Map::default().into());
    settings.merge(Value::map([("host", address)]));
    let roster = Roster::from_value(&Value::map([(name, settings)]), &|_| Position::new("", 0));
    let roster = roster.map_err(|errors| {
        let placed = |error: Diagnostic| {
            let said =
                error.message.split_once(": ").map_or(error.message.as_str(), |(_, said)| said);
            Diagnostic {
                hint: error.hint.clone(),
                ..group.invalid(format!("has a mistake under `ssh`: {said}"))
            }
        };
        errors.into_iter().map(placed).collect::<Vec<_>>()
    })?;
    Ok(roster.hosts.into_values().next().unwrap_or_default())
}
