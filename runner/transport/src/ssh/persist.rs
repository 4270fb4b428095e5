//! Masters that outlast a run: the user's own, or one that `control_persist` asks for.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};

use super::command::Settings;
use super::master::temporary_folder;
use crate::TransportError;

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
}

impl Persistent {
    /// A master that asks before each use would ask nobody, so it is left alone.
    pub fn configured(settings: &Settings) -> Option<Self> {
        settings.get("controlmaster").filter(|it| matches!(it.as_str(), "auto" | "true"))?;
        let time = settings.get("controlpersist").filter(|time| *time != "no")?.clone();
        let socket = settings.get("controlpath").filter(|path| *path != "none")?.into();
        Some(Self { socket, time })
    }

    /// Its name stands for all of the login's settings, so that other settings get another master.
    pub fn own(settings: &Settings, time: &str) -> Result<Self, TransportError> {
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
        Ok(Self { socket: folder.join(name), time: time.into() })
    }
}
