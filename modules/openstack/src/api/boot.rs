//! What Nova would refuse in a create, learned without one.

use saltern_transport::json::items;

use crate::client::{Call, Service, if_found};
use crate::{BootVolume, Cloud, CloudError, Flavor};

impl Cloud {
    /// Why no server could be made from these. The image is one that has been looked up.
    pub async fn boot_refusal(
        &self,
        image: &str,
        flavor: &Flavor,
        volume: Option<&BootVolume>,
        key_name: Option<&str>,
        zone: Option<&str>,
    ) -> Result<Option<String>, CloudError> {
        let image = self.image(image).await?;
        let needs = |key: &str| image[key].as_u64().unwrap_or_default();
        if let Some(status) = image["status"].as_str().filter(|status| *status != "active") {
            return Ok(Some(format!("its image is {status}, not active")));
        }
        let least =
            needs("min_disk").max(needs("virtual_size").max(needs("size")).div_ceil(1 << 30));
        if let Some(BootVolume { size, .. }) = volume.filter(|it| it.size < least) {
            return Ok(Some(format!("its image needs {least} GiB, and `boot_volume` is {size}")));
        }
        // A flavor with no disk size takes the image's.
        let is_small = volume.is_none() && flavor.disk > 0 && needs("min_disk") > flavor.disk;
        if needs("min_ram") > flavor.ram || is_small {
            return Ok(Some(format!(
                "its image needs {} MiB of memory and {} GiB of disk, and flavor {} has {} and {}",
                needs("min_ram"),
                needs("min_disk"),
                flavor.name,
                flavor.ram,
                flavor.disk
            )));
        }
        if let Some(name) = key_name {
            let call = Call::get(
                format!("look up key pair {name}"),
                Service::Compute,
                &["os-keypairs", name],
            );
            if if_found(self.read(call).await)?.is_none() {
                return Ok(Some(format!("this user has no key pair `{name}`")));
            }
        }
        // An administrator may write `zone:host`.
        let Some(zone) =
            zone.and_then(|zone| zone.split(':').next()).filter(|zone| !zone.is_empty())
        else {
            return Ok(None);
        };
        let call =
            Call::get("list the availability zones", Service::Compute, &["os-availability-zone"]);
        let zones = self.read(call).await?;
        let available =
            items(&zones["availabilityZoneInfo"]).filter(|it| it["zoneState"]["available"] == true);
        let names: Vec<_> = available.filter_map(|it| it["zoneName"].as_str()).collect();
        Ok((!names.contains(&zone)).then(|| {
            format!("the zone `{zone}` is not among those available: {}", names.join(", "))
        }))
    }
}
