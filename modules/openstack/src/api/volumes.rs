//! What Cinder tells of boot volumes. Nova makes and deletes them.

use saltern_transport::json::text;
use serde_json::Value as Json;

use super::quota::left;
use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

#[derive(Clone, Debug)]
pub struct BootVolume {
    /// In GiB.
    pub size: u64,
    /// The name of its type. With none it gets the default.
    pub kind: Option<String>,
}

impl Cloud {
    pub(super) async fn volume(&self, id: &str) -> Result<BootVolume, CloudError> {
        let answer = self
            .read(Call::get(format!("read volume {id}"), Service::Volume, &["volumes", id]))
            .await?;
        let volume = &answer["volume"];
        let kind = volume["volume_type"].as_str().map(String::from);
        Ok(BootVolume { size: volume["size"].as_u64().unwrap_or_default(), kind })
    }

    /// The name of the type that a new volume gets, if the cloud tells.
    pub async fn volume_type(&self, key: Option<&str>) -> Result<Option<String>, CloudError> {
        let call = |path| Call::get("look up the volume type", Service::Volume, path);
        let found = match key {
            Some(key) => {
                self.resolve("volume type", key, self.list(call(&["types"]), "volume_types"))
                    .await?
            }
            None => if_found(self.read(call(&["types", "default"])).await)?
                .map_or(Json::Null, |it| it["volume_type"].clone()),
        };
        Ok(Some(text(&found["name"]).into()).filter(|_| found.is_object()))
    }

    /// How many more volumes, and GiB, the project may have. None where there is no limit.
    pub async fn volume_quota(&self) -> Result<[Option<u64>; 2], CloudError> {
        let answer = self.read(Call::get("read the quota", Service::Volume, &["limits"])).await?;
        let limits = &answer["limits"]["absolute"];
        Ok([
            left(&limits["maxTotalVolumes"], &limits["totalVolumesUsed"]),
            left(&limits["maxTotalVolumeGigabytes"], &limits["totalGigabytesUsed"]),
        ])
    }
}
