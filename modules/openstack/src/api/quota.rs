//! How much more the project may have.

use serde_json::Value as Json;

use crate::client::{Call, Service};
use crate::{Cloud, CloudError};

/// What is left. None where there is no limit, or the cloud does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quota {
    pub servers: Option<u64>,
    pub cores: Option<u64>,
    /// In MiB.
    pub ram: Option<u64>,
    pub ports: Option<u64>,
    /// The most in any one server group.
    pub group_members: Option<u64>,
}

/// No limit is -1.
pub(super) fn left(limit: &Json, used: &Json) -> Option<u64> {
    Some(limit.as_u64()?.saturating_sub(used.as_u64()?))
}

impl Cloud {
    pub async fn quota(&self) -> Result<Quota, CloudError> {
        let nova = self.read(Call::get("read the quota", Service::Compute, &["limits"])).await?;
        let nova = &nova["limits"]["absolute"];
        let path = ["quotas", &self.project().await?, "details"];
        let neutron = match self.read(Call::get("read the quota", Service::Network, &path)).await {
            // This is an extension, and some clouds keep it to administrators.
            Err(error) if error.is(403) || error.is(404) => Json::Null,
            answer => answer?,
        };
        let ports = &neutron["quota"]["port"];
        Ok(Quota {
            servers: left(&nova["maxTotalInstances"], &nova["totalInstancesUsed"]),
            cores: left(&nova["maxTotalCores"], &nova["totalCoresUsed"]),
            ram: left(&nova["maxTotalRAMSize"], &nova["totalRAMUsed"]),
            ports: left(&ports["limit"], &ports["used"]),
            group_members: nova["maxServerGroupMembers"].as_u64(),
        })
    }
}
