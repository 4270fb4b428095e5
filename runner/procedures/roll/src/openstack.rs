//! The cloud as a roll sees it. Nova's types and words stay in this file.

use std::collections::BTreeMap;
use std::fmt;

use saltern_cluster::roll::Membership;
use saltern_contract::{Reader, Writer};
use saltern_engine::Fleet;
use saltern_openstack::{Extra, Server};

pub(crate) use saltern_openstack::{
    BootVolume, Cloud, CloudError, Flavor, FloatingIp, Pool, Port, PortSpec, Replacement,
};

/// What a roll keeps in a server's metadata, beside its owner. This is a stored format.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Group,
    /// The fingerprint of what it was made from.
    Spec,
    Membership,
    /// Tells which roll made it.
    Roll,
    HostKey,
}

impl Mark {
    pub fn key(self) -> &'static str {
        match self {
            Self::Group => "saltern_group",
            Self::Spec => "saltern_spec",
            Self::Membership => "saltern_stage",
            Self::Roll => "saltern_roll",
            Self::HostKey => "saltern_host_key",
        }
    }
}

/// The value of [`Mark::Membership`].
pub(crate) fn membership_mark(membership: Membership) -> &'static str {
    match membership {
        Membership::Joining => "joining",
        Membership::Member => "member",
        Membership::Leaving => "leaving",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InstanceStatus {
    Building,
    Active,
    Failed,
    /// Stopped, paused, being moved, and so on.
    Other,
}

/// One server.
#[derive(Clone)]
pub(crate) struct Instance {
    pub id: String,
    pub name: String,
    pub status: InstanceStatus,
    pub is_deleting: bool,
    pub is_locked: bool,
    pub created: String,
    /// Empty for a server that boots from a volume.
    pub image: String,
    pub flavor: Flavor,
    pub addresses: Vec<String>,
    server: Server,
}

impl From<Server> for Instance {
    fn from(server: Server) -> Self {
        let Server {
            id,
            name,
            status,
            is_deleting,
            is_locked,
            created,
            image,
            flavor,
            addresses,
            ..
        } = server.clone();
        let status = match status.as_str() {
            "BUILD" => InstanceStatus::Building,
            "ACTIVE" => InstanceStatus::Active,
            "ERROR" => InstanceStatus::Failed,
            _ => InstanceStatus::Other,
        };
        Self { id, name, status, is_deleting, is_locked, created, image, flavor, addresses, server }
    }
}

impl Instance {
    /// All of the project's, oldest first.
    pub async fn list(cloud: &Cloud) -> Result<Vec<Self>, CloudError> {
        Ok(cloud.servers().await?.into_iter().map(Self::from).collect())
    }

    pub async fn get(cloud: &Cloud, id: &str) -> Result<Option<Self>, CloudError> {
        Ok(cloud.server(id).await?.map(Self::from))
    }

    /// A made-up one that is active.
    pub fn sample(id: String, name: String) -> Self {
        let (status, addresses) = ("ACTIVE".into(), vec!["192.0.2.1".into()]);
        Server { id, name, status, addresses, ..Server::default() }.into()
    }

    pub async fn extras(
        &self,
        cloud: &Cloud,
        new: &Replacement<'_>,
        pools: &[Pool],
    ) -> Result<Vec<Extra>, CloudError> {
        cloud.extras(&self.server, new, pools).await
    }

    /// The cluster that it belongs to.
    pub fn owner(&self) -> Option<&str> {
        self.server.owner()
    }

    pub fn mark(&self, mark: Mark) -> Option<&str> {
        self.server.note(mark.key())
    }

    pub async fn set_mark(
        &self,
        fleet: &Fleet,
        cloud: &Cloud,
        mark: Mark,
        value: &str,
    ) -> Result<(), CloudError> {
        let writer = Writer::new(Reader::new(None, fleet.cluster().clone()));
        cloud
            .set_metadata(
                &writer,
                &self.server,
                &BTreeMap::from([(mark.key().into(), value.into())]),
            )
            .await
    }

    pub fn is_marked(&self, membership: Membership) -> bool {
        self.mark(Mark::Membership) == Some(membership_mark(membership))
    }

    pub fn membership(&self) -> Membership {
        if self.is_deleting || self.is_marked(Membership::Leaving) {
            Membership::Leaving
        } else if self.is_marked(Membership::Joining) {
            Membership::Joining
        } else {
            Membership::Member
        }
    }

    /// In the cloud's own word, which the playbook is given.
    pub fn cloud_status(&self) -> &str {
        &self.server.status
    }

    /// For a message: its status, with the fault if it has one.
    pub fn condition(&self) -> String {
        self.server.condition()
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.server.fmt(out)
    }
}
