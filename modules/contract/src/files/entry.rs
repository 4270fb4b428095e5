//! What one name in a folder stands for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    #[default]
    File,
    Folder,
    /// With its target as it is stored.
    Link(String),
    /// A device, a socket or a pipe.
    Special,
}

impl EntryKind {
    /// Follows "is".
    pub fn describe(&self) -> &'static str {
        match self {
            Self::File => "a file",
            Self::Folder => "a folder",
            Self::Link(_) => "a link",
            Self::Special => "a device, socket or pipe",
        }
    }
}

/// Saved facts store it as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// Zero for what this run has made, as are the times that it has not set.
    pub inode: u64,
    pub times: Times,
    /// How many hard links it has.
    pub(super) names: u64,
    /// False once this run has made or altered it.
    #[serde(skip_serializing, default = "yes")]
    pub(super) is_as_observed: bool,
    /// What we may do to it, as the bits of one mode digit. The host's own answer where there is
    /// one, which takes in ACLs and read-only mounts.
    pub(super) access: u32,
}

fn yes() -> bool {
    true
}

/// In seconds since 1970.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    pub read: i64,
    pub written: i64,
    pub altered: i64,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.kind == EntryKind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind == EntryKind::Folder
    }

    pub fn link_target(&self) -> Option<&str> {
        if let EntryKind::Link(target) = &self.kind { Some(target) } else { None }
    }
}

/// A mode and an owner. What is not given is kept, or is the default for something new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

impl Attributes {
    pub fn of(entry: &Entry) -> Self {
        Self { mode: Some(entry.mode), uid: Some(entry.uid), gid: Some(entry.gid) }
    }

    /// Fills the gaps from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            mode: self.mode.or(other.mode),
            uid: self.uid.or(other.uid),
            gid: self.gid.or(other.gid),
        }
    }

    /// Those that `entry` does not have yet. A link has no mode of its own.
    pub fn missing_from(self, entry: &Entry) -> Self {
        Self {
            mode: self.mode.filter(|mode| *mode != entry.mode && entry.link_target().is_none()),
            uid: self.uid.filter(|uid| *uid != entry.uid),
            gid: self.gid.filter(|gid| *gid != entry.gid),
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The owner as `chown` takes it: `1000`, `:50` or `1000:50`.
    pub fn chown_word(self) -> String {
        let group = self.gid.map(|gid| format!(":{gid}"));
        self.uid.map(|uid| uid.to_string()).into_iter().chain(group).collect()
    }

    pub(super) fn sets_owner(self) -> bool {
        self.uid.is_some() || self.gid.is_some()
    }
}
