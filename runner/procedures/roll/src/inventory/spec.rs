//! What a group's servers are to be made from, with its names looked up and its user data rendered.

use std::sync::Arc;

use saltern_cluster::roll::{Fingerprint, Membership, Usage};
use saltern_engine::{Fleet, HostError, Tree};
use saltern_model::{Diagnostic, Map, Template, Templates, Value};
use saltern_playbook::HostTemplates;
use tokio::task::block_in_place;

use crate::config::{Group, SUFFIX_LENGTH};
use crate::join::{JoinToken, KeyPair};
use crate::openstack::{BootVolume, Cloud, CloudError, Flavor, Mark, PortSpec, membership_mark};

#[derive(Default)]
pub(crate) struct Spec {
    pub image: String,
    pub flavor: Flavor,
    pub ports: Vec<PortSpec>,
    pub fingerprint: Fingerprint,
    /// Its user data is given a bootstrap token.
    pub takes_token: bool,
}

/// What differs from server to server, and so is no part of the fingerprint.
pub(crate) struct InstanceParams {
    pub name: String,
    pub join_token: Option<JoinToken>,
    pub host_key: Option<KeyPair>,
}

impl InstanceParams {
    /// Made-up values. Other letters show whether a template uses them. Those of `a` go into the
    /// fingerprint, so a change to them would make every server stale.
    pub fn sample(group: &Group, token: char, key: char) -> Self {
        Self {
            name: group.prefix.clone() + &"x".repeat(SUFFIX_LENGTH),
            join_token: Some(JoinToken::sample(token)),
            host_key: group.supplies_host_key.then(|| KeyPair::sample(key)),
        }
    }
}

impl Spec {
    /// With no name looked up, and no fingerprint.
    pub async fn as_written(fleet: &Arc<Fleet>, group: &Group) -> Result<Self, Diagnostic> {
        let sample = async |token, key| {
            user_data(fleet, group, &InstanceParams::sample(group, token, key)).await
        };
        let text = sample('a', 'a').await?;
        if text != sample('a', 'a').await? {
            return Err(group
                .invalid("has user data that differs each time, so no server would ever be current")
                .hint("take the time and random values out of it"));
        }
        if group.supplies_host_key && text == sample('a', 'b').await? {
            return Err(group
                .invalid("has `host_key: supplied`, and user data that does not install the key")
                .hint(
                    "use `host_key.private` and `host_key.public` in it, as docs/roll.md shows",
                ));
        }
        Ok(Self {
            takes_token: text != sample('b', 'a').await?,
            ports: group.ports.clone(),
            ..Self::default()
        })
    }

    pub async fn resolve(
        fleet: &Arc<Fleet>,
        cloud: &Cloud,
        group: &Group,
    ) -> Result<Self, Diagnostic> {
        let Self { takes_token, .. } = Self::as_written(fleet, group).await?;
        let unknown = |error: CloudError| {
            let error = Diagnostic::from(error);
            Diagnostic {
                message: format!("instance group `{}`: {}", group.name, error.message),
                ..error
            }
        };

        let image = cloud.image_id(&group.image).await.map_err(unknown)?;
        let flavor = cloud.flavor(&group.flavor).await.map_err(unknown)?;
        let mut ports = Vec::new();
        for port in &group.ports {
            let network = cloud.network_id(&port.network).await.map_err(unknown)?;
            let subnets = cloud.subnet_ids(&network, &port.subnets).await.map_err(unknown)?;
            ports.push(PortSpec { network, subnets, ..port.clone() });
        }
        let mut volume = String::new();
        if let Some(BootVolume { size, kind }) = &group.boot_volume {
            cloud.volume_type(kind.as_deref()).await.map_err(unknown)?;
            volume = format!("{size} {}", kind.as_deref().unwrap_or_default());
        }
        let security_groups = cloud.security_group_ids(&group.security_groups).await;
        let written = [
            ("server_group", &group.server_group),
            ("key_name", &group.key_name),
            ("availability_zone", &group.availability_zone),
        ]
        .map(|(key, name)| (key, name.clone().unwrap_or_default()));
        let metadata = group.metadata.iter().map(|(key, it)| format!("{key}\0{it}\0"));
        let fingerprint = Fingerprint::of(written.into_iter().chain([
            ("image", image.clone()),
            ("flavor", flavor.name.clone()),
            ("networks", ports.iter().map(spelt).collect::<Vec<_>>().join(" ")),
            ("boot_volume", volume),
            ("security_groups", security_groups.map_err(unknown)?.join(" ")),
            ("config_drive", if group.config_drive { "yes" } else { "" }.into()),
            ("metadata", metadata.collect()),
            ("user_data", user_data(fleet, group, &InstanceParams::sample(group, 'a', 'a')).await?),
        ]));
        Ok(Self { image, flavor, ports, fingerprint, takes_token })
    }

    pub fn usage(&self) -> Usage {
        usage(&self.flavor, self.ports.len())
    }

    /// All that a new server is given.
    pub fn metadata(&self, group: &Group, mark: &str, params: &InstanceParams) -> Value {
        let ours = [
            (Mark::Group.key(), group.name.clone()),
            (Mark::Spec.key(), self.fingerprint.to_string()),
            (Mark::Membership.key(), membership_mark(Membership::Joining).into()),
            (Mark::Roll.key(), mark.into()),
        ];
        let key = params.host_key.as_ref().map(|pair| (Mark::HostKey.key(), pair.public.clone()));
        let ours = ours.into_iter().chain(key).map(|(key, value)| (key.to_owned(), value));
        Value::map(group.metadata.clone().into_iter().chain(ours))
    }
}

/// For the fingerprint, in which a plain port is its network alone.
fn spelt(PortSpec { network, subnets, allowed_address_pairs, port_security }: &PortSpec) -> String {
    let security = port_security.map(|it| it.to_string());
    let words = [network].into_iter().chain(subnets).chain(allowed_address_pairs).chain(&security);
    words.cloned().collect::<Vec<_>>().join(",")
}

pub(super) fn usage(flavor: &Flavor, ports: usize) -> Usage {
    [1, flavor.cores, flavor.ram, ports as u64].map(|amount| amount.min(u32::MAX.into()) as i64)
}

/// A `salt://` file is a template. Any other text is taken as it is.
pub(crate) async fn user_data(
    fleet: &Arc<Fleet>,
    group: &Group,
    params: &InstanceParams,
) -> Result<String, Diagnostic> {
    let written = group.user_data.as_str();
    let Some(path) = &saltern_model::salt_path(written) else { return Ok(written.into()) };
    let view = fleet.runner.view(fleet, Tree::States).await;
    let (host, _) = view.map_err(|error: HostError| group.invalid(error.describe()))?;
    let renderer = fleet.project.states.renderer();
    let templates = HostTemplates { renderer, host: &host, sls: "" };
    let InstanceParams { name, join_token, host_key } = params;
    let server =
        Value::map([("name", name.as_str()), ("group", &group.name), ("role", group.role.name())]);
    let known = [
        ("server", Some(server)),
        ("join", join_token.as_ref().map(JoinToken::for_user_data)),
        ("host_key", host_key.as_ref().map(KeyPair::to_value)),
    ];
    let context: Map = known.into_iter().filter_map(|(key, it)| Some((key.into(), it?))).collect();
    block_in_place(|| templates.render(Template::File(path), &context)).map_err(|error| {
        let message =
            format!("the user data of instance group `{}`: {}", group.name, error.message);
        Diagnostic { message, ..error }
    })
}
