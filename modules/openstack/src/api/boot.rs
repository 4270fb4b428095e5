//! What Nova would refuse in a create, learned without one.

use saltern_transport::json::items;

use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError, Flavor};

impl Cloud {
    /// Why no server could be made from these. The image is one that has been looked up.
    pub async fn boot_refusal(
        &self,
        image: &str,
        flavor: &Flavor,
        key_name: Option<&str>,
        zone: Option<&str>,
    ) -> Result<Option<String>, CloudError> {
        let image = self.image(image).await?;
        let needs = |key: &str| image[key].as_u64().unwrap_or_default();
        if let Some(status) = image["status"].as_str().filter(|status| *status != "active") {
            return Ok(Some(format!("its image is {status}, not active")));
        }
        // A flavor with no disk size takes the image's.
        if needs("min_ram") > flavor.ram || (flavor.disk > 0 && needs("min_disk") > flavor.disk) {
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
