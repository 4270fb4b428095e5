//! What systemd says of one unit.

use saltern_contract::{Failure, Given, HostQuestion, Item, Items, ServiceState};
use saltern_transport::{Output, quote};

use crate::script::{PRELUDE, answer};

const KINDS: [&str; 11] = [
    "service",
    "socket",
    "target",
    "timer",
    "path",
    "mount",
    "automount",
    "swap",
    "slice",
    "scope",
    "device",
];

/// By its full name.
#[derive(Clone, Debug)]
pub struct Unit(pub String);

impl Unit {
    pub fn named(name: &str) -> Self {
        match name.rsplit_once('.') {
            Some((_, kind)) if KINDS.contains(&kind) => Self(name.into()),
            _ => Self(format!("{name}.service")),
        }
    }

    /// Where an earlier state may have put its file, or that of its template.
    pub fn files(&self) -> Vec<String> {
        let template = self.0.split_once('@').zip(self.0.rsplit_once('.'));
        let name =
            template.map_or(self.0.clone(), |((base, _), (_, kind))| format!("{base}@.{kind}"));
        let folders = ["/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"];
        folders.iter().map(|folder| format!("{folder}/systemd/system/{name}")).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub exists: bool,
    /// `active`, `inactive`, `failed`, `activating` and so on.
    pub activity: String,
    /// `enabled`, `disabled`, `static`, `masked` and so on.
    pub install: String,
    /// Its files have changed since systemd read them.
    pub stale: bool,
}

impl Status {
    pub fn is_running(&self) -> bool {
        matches!(self.activity.as_str(), "active" | "reloading")
    }

    /// A unit that crashes and restarts in a loop is neither running nor stopped.
    pub fn is_stopped(&self) -> bool {
        matches!(self.activity.as_str(), "inactive" | "failed")
    }

    /// A unit that has nothing to enable counts.
    pub fn is_enabled(&self) -> bool {
        matches!(
            self.install.as_str(),
            "enabled" | "static" | "indirect" | "generated" | "alias" | "transient"
        )
    }

    pub fn is_masked(&self) -> bool {
        self.install.starts_with("masked")
    }
}

impl HostQuestion for Unit {
    type Answer = Status;

    fn name(&self) -> Option<String> {
        Some(format!("unit {}", self.0))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        let named = given.services.iter().find(|(name, _)| Self::named(name).0 == self.0);
        let state = named.map(|(_, state)| *state).or(given.is_whole().then_some(None))?;
        let (activity, install) = match state {
            Some(ServiceState::Running) => ("active", "enabled"),
            Some(ServiceState::Stopped) => ("inactive", "disabled"),
            None => ("inactive", ""),
        };
        Some(Status {
            exists: state.is_some(),
            activity: activity.into(),
            install: install.into(),
            stale: false,
        })
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        let masked =
            answer.is_masked().then(|| (format!("mask of {}", self.0), Item::new("there")));
        Some(
            Item::of_service(&self.0, answer.is_running(), answer.install == "enabled")
                .into_iter()
                .chain(masked)
                .collect(),
        )
    }

    fn script(&self) -> String {
        format!("{PRELUDE}unit={}\n{}", quote(&self.0), include_str!("status.sh"))
    }

    fn parse(&self, output: Output) -> Result<Status, Failure> {
        let text = answer(&format!("ask systemd about {}", self.0), &output)?;
        let field = |key: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
                .unwrap_or_default()
        };
        let (loaded, install) = (field("LoadState") != "not-found", field("Install"));
        let on_disk = !matches!(install, "" | "not-found");
        Ok(Status {
            // A service runs on when its file has been removed.
            exists: loaded || on_disk || !matches!(field("ActiveState"), "inactive" | "failed"),
            activity: field("ActiveState").into(),
            install: install.into(),
            stale: field("NeedDaemonReload") == "yes"
                || field("Unread") == "yes"
                || (on_disk && !loaded),
        })
    }
}
