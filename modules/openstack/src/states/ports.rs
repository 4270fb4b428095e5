//! `port_present` and `port_absent`.

use std::net::IpAddr;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Signature, StateSpec, Writer,
};
use saltern_model::{Diagnostic, Value};
use serde_json::{Value as Json, json};

use super::lookups::simulated_id;
use super::{Place, Subject, new_name, not_ours, owned, state};
use crate::{Port, Server};

/// The owner's ports of that name. Others of the name are ignored only if there is one.
fn own_ports(subject: &Subject, facts: &Facts) -> Observed<Vec<Port>> {
    let found = subject.place.find::<Port>(facts, &subject.key)?.into_iter();
    let (ours, others): (Vec<_>, Vec<_>) =
        found.partition(|port| port.owner.as_ref() == Some(&subject.owner));
    match others.first().filter(|_| ours.is_empty()) {
        Some(other) => Err(not_ours(other, other.owner.as_deref(), subject).into()),
        None => Ok(ours),
    }
}

/// What uses the port. A server counts until the cloud has said that it is gone.
pub(super) fn holder(place: &Place, port: &Port, facts: &Facts) -> Observed<Option<String>> {
    if port.device.is_empty() {
        return Ok(None);
    }
    let server = place.find::<Server>(facts, &port.device)?.pop().map(|server| server.to_string());
    let is_other = !port.is_for_a_server() || !crate::api::is_id(&port.device);
    Ok(server.or_else(|| is_other.then(|| format!("{} {}", port.device_owner, port.device))))
}

pub fn port_present() -> StateSpec {
    let names = || Kind::list_of(Kind::Text);
    let signature = Signature::new("A port exists. Its description holds its owner.")
        .required("network", Kind::Text, "A name or an id.")
        .optional(
            "security_groups",
            names(),
            "Exactly these. Without it a new port gets the project's default.",
        )
        .optional("addresses", names(), "Its fixed addresses. Without it Neutron picks them.");
    state(owned(signature), ("port", true), read, decide_present)
}

struct Wanted {
    network: String,
    security_groups: Option<Vec<String>>,
    addresses: Vec<IpAddr>,
}

fn read(args: &Args, _: &Context) -> Result<Wanted, Diagnostic> {
    new_name(args)?;
    let address = |text: &String| {
        text.parse().map_err(|_| {
            args.invalid("addresses", format!("`{text}` is not an IP address"))
                .hint("write it without a prefix length")
        })
    };
    Ok(Wanted {
        network: args.required_text("network").into(),
        security_groups: args.get("security_groups").map(|_| args.texts("security_groups")),
        addresses: args.texts("addresses").iter().map(address).collect::<Result<_, _>>()?,
    })
}

fn decide_present(wanted: &Wanted, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let place = &subject.place;
    let network = place.network(facts, &wanted.network)?;
    let groups = wanted.security_groups.as_ref().map(|keys| place.security_groups(facts, keys));
    let groups = groups.transpose()?;
    let mut port = match own_ports(subject, facts)?.as_slice() {
        [] => return Ok(create(wanted, subject, network, groups).into()),
        [port] => port.clone(),
        _ => {
            let message = "several ports have this name; delete all but one by their ids";
            return Err(Halt::refuse(message));
        }
    };
    let has = |address: &IpAddr| port.addresses.iter().any(|its| its.parse() == Ok(*address));
    if port.network != network || !wanted.addresses.iter().all(has) {
        return Err(Halt::refuse(format!(
            "{port} has {} on network {}, and no state moves a port; delete it with openstack.port_absent",
            port.addresses.join(", "),
            port.network
        )));
    }
    port.security_groups.sort();
    let Some(groups) = groups.filter(|groups| *groups != port.security_groups) else {
        return Ok(Decision::done(format!("{port} exists")));
    };
    let old_and_new =
        Value::map([("old", Value::list(&port.security_groups)), ("new", Value::list(&groups))]);
    let change = Change::new(format!("would change {port}"), format!("changed {port}"));
    let action = Regroup { place: place.clone(), port: Port { security_groups: groups, ..port } };
    Ok(change.change("security_groups", old_and_new).action(action).into())
}

fn create(
    wanted: &Wanted,
    subject: &Subject,
    network: String,
    groups: Option<Vec<String>>,
) -> Change {
    let mut fields = json!({"network_id": network});
    if let Some(groups) = &groups {
        fields["security_groups"] = json!(groups);
    }
    if !wanted.addresses.is_empty() {
        fields["fixed_ips"] = wanted.addresses.iter().map(|ip| json!({"ip_address": ip})).collect();
    }
    let port = Port {
        id: simulated_id(&subject.key),
        name: subject.key.clone(),
        owner: Some(subject.owner.clone()),
        network,
        addresses: wanted.addresses.iter().map(ToString::to_string).collect(),
        security_groups: groups.unwrap_or_default(),
        ..Port::default()
    };
    Change::new(format!("would create {port}"), format!("created {port}"))
        .change("created", &port.name)
        .change("network", &wanted.network)
        .action(Create { subject: subject.clone(), fields, port })
}

pub fn port_absent() -> StateSpec {
    let signature =
        Signature::new("A port is gone. One that is in use, or of another owner, is refused.")
            .optional("name", Kind::Text, "The port's name or id. The state's id, by default.");
    state(owned(signature), ("port", false), |_, _| Ok(()), decide_absent)
}

fn decide_absent(_: &(), subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let ports = own_ports(subject, facts)?;
    let Some(first) = ports.first() else {
        return Ok(Decision::done(format!("there is no port {}", subject.key)));
    };
    let mut change = Change::new(format!("would delete {first}"), format!("deleted {first}"))
        .change("deleted", Value::list(ports.iter().map(|port| &port.id)));
    for port in ports {
        if let Some(holder) = holder(&subject.place, &port, facts)? {
            return Err(Halt::refuse(format!(
                "{port} is in use by {holder}, so it is left alone; delete that first"
            )));
        }
        change = change.action(Delete { place: subject.place.clone(), port });
    }
    Ok(change.into())
}

struct Create {
    subject: Subject,
    fields: Json,
    port: Port,
}

#[async_trait]
impl Action for Create {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let Subject { place, key, owner } = &self.subject;
        let id = place.cloud()?.create_port(writer, key, owner, self.fields.clone()).await?;
        outcome.comment += &format!(", with id {id}");
        Ok(())
    }

    fn simulate(&self, facts: &mut Facts) {
        self.subject.place.simulate(facts, &self.port.id, Some(self.port.clone()));
    }
}

struct Regroup {
    place: Place,
    /// As it is to be.
    port: Port,
}

#[async_trait]
impl Action for Regroup {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let fields = json!({"security_groups": self.port.security_groups});
        Ok(self.place.cloud()?.update_port(writer, &self.port, &fields).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate(facts, &self.port.id, Some(self.port.clone()));
    }
}

struct Delete {
    place: Place,
    port: Port,
}

#[async_trait]
impl Action for Delete {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        Ok(self.place.cloud()?.delete_port(writer, &self.port).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate::<Port>(facts, &self.port.id, None);
    }
}

/// Frees a port whose server is gone.
pub(super) struct Unbind {
    pub place: Place,
    pub port: Port,
}

#[async_trait]
impl Action for Unbind {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let cloud = self.place.cloud()?;
        let now = cloud.ports_called(&self.port.id).await?;
        if now.iter().any(|port| port.device == self.port.device) {
            let fields = json!({"device_id": "", "device_owner": ""});
            cloud.update_port(writer, &self.port, &fields).await?;
        }
        Ok(())
    }

    /// The server that is made next takes it.
    fn simulate(&self, _: &mut Facts) {}
}
