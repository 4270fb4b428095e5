//! Masters that outlast a run: the user's own, or one that `control_persist` asks for.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::str::FromStr;

use futures::FutureExt;
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};
use tokio::net::UnixStream;

use super::ConnectOptions;
use super::command::{self, Settings};
use super::master::temporary_folder;
use crate::{RosterEntry, TransportError};

/// Whether connections are kept after a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ControlPersist {
    /// If the ssh config has `ControlMaster` and `ControlPersist`.
    #[default]
    AsConfigured,
    Never,
    /// Also where it has not, for this time as ssh spells it.
    For(String),
}

impl FromStr for ControlPersist {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let number = text.strip_suffix(['s', 'm', 'h']).unwrap_or(&text);
        match (text.as_str(), number.parse::<u16>()) {
            ("auto", _) => Ok(Self::AsConfigured),
            ("no" | "false" | "off", _) => Ok(Self::Never),
            (_, Ok(1..)) => Ok(Self::For(text)),
            _ => Err(format!("`{text}` is not `auto`, `no`, or a time such as 10m")),
        }
    }
}

impl<'de> Deserialize<'de> for ControlPersist {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = saltern_model::Value::deserialize(deserializer)?;
        written.to_string().parse().map_err(serde::de::Error::custom)
    }
}

#[derive(Clone)]
pub struct Persistent {
    pub socket: PathBuf,
    /// The value of `ControlPersist`.
    pub time: String,
    /// Something listens on the socket. ssh itself replaces one that is dead.
    pub is_open: bool,
}

/// The settings that decide which machine a login reaches.
const ROUTE: [&str; 5] = ["hostname", "port", "proxyjump", "proxycommand", "hostkeyalias"];

impl Persistent {
    pub async fn choose(
        host: &RosterEntry,
        options: &ConnectOptions,
        settings: &Settings,
    ) -> Result<Option<Self>, TransportError> {
        match (&options.control_persist, Self::configured(settings)) {
            (ControlPersist::Never, _) | (ControlPersist::AsConfigured, None) => Ok(None),
            (ControlPersist::For(time), None) => Self::own(settings, time).map(Some),
            (_, Some(users)) if users.fits(host, options, settings).await? => Ok(Some(users)),
            (_, Some(users)) => Self::own(settings, &users.time).map(Some),
        }
    }

    fn at(socket: PathBuf, time: &str) -> Self {
        // Without waiting: a master that hangs has a full queue sooner or later.
        let attempt = UnixStream::connect(&socket).now_or_never();
        let is_open = !matches!(attempt, Some(Err(error)) if error.kind() != ErrorKind::WouldBlock);
        Self { socket, time: time.into(), is_open }
    }

    /// A master that asks before each use would ask nobody, so it is left alone.
    fn configured(settings: &Settings) -> Option<Self> {
        settings.get("controlmaster").filter(|it| matches!(it.as_str(), "auto" | "true"))?;
        let time = settings.get("controlpersist").filter(|time| *time != "no")?;
        Some(Self::at(settings.get("controlpath").filter(|path| *path != "none")?.into(), time))
    }

    /// A `ControlPath` need not tell ports, jump hosts or users apart. So where the roster changes
    /// those, the master at that path may be another machine's, or another user's.
    async fn fits(
        &self,
        host: &RosterEntry,
        options: &ConnectOptions,
        own: &Settings,
    ) -> Result<bool, TransportError> {
        let login = &host.login;
        let sets = |name: &str| {
            let mut names =
                login.ssh_options.iter().filter_map(|it| it.trim().split(['=', ' ', '\t']).next());
            names.any(|listed| listed.eq_ignore_ascii_case(name))
        };
        // The login shell of an open one tells its user, which saves a process here.
        let sets_user = !self.is_open && (login.user.is_some() || sets("user"));
        if !sets_user && login.port.is_none() && !ROUTE.into_iter().any(sets) {
            return Ok(true);
        }
        let config = options.ssh_config.iter().flat_map(|file| ["-F".into(), file.into()]);
        let plain = command::settings(&config.collect::<Vec<_>>(), &host.host).await?;
        let is_same = |name: &str| own.get(name) == plain.get(name);
        Ok(ROUTE.into_iter().all(is_same) && (is_same("user") || !is_same("controlpath")))
    }

    /// Its name stands for all of the login's settings, so that other settings get another master.
    fn own(settings: &Settings, time: &str) -> Result<Self, TransportError> {
        let user = rustix::process::geteuid().as_raw();
        let folder = temporary_folder().join(format!("saltern{user}"));
        DirBuilder::new().mode(0o700).create(&folder).ok();
        let found = fs::symlink_metadata(&folder).ok();
        if !found.is_some_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0) {
            return Err(TransportError::unreachable(
                format!("{} is not a private folder of yours", folder.display()),
                "remove it, set TMPDIR to another folder, or give --control-persist no",
            ));
        }
        let name = format!("{:.16x}", Sha256::digest(format!("{settings:?}")));
        Ok(Self::at(folder.join(name), time))
    }
}
