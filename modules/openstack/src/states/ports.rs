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
            "Its security groups, exactly. If omitted, a new port gets the project's default.",
        )
        .optional("addresses", names(), "Its fixed addresses. If omitted, Neutron picks them.")
        .optional("subnets", names(), "The port gets an address in each of these subnets. Cannot be combined with `addresses`.")
        .optional(
            "allowed_address_pairs",
            names(),
            "The exact list of other addresses or ranges that the port may send from.",
        )
        .optional("port_security", Kind::Bool, "Whether port security is on. If omitted, a new port gets its network's setting.");
    state(owned(signature), ("port", true), read, decide_present)
}

struct Wanted {
    network: String,
    security_groups: Option<Vec<String>>,
    addresses: Vec<IpAddr>,
    subnets: Vec<String>,
    pairs: Option<Vec<String>>,
    port_security: Option<bool>,
}

fn read(args: &Args, _: &Context) -> Result<Wanted, Diagnostic> {
    new_name(args)?;
    let address = |text: &String| {
        text.parse().map_err(|_| {
            args.invalid("addresses", format!("`{text}` is not an IP address"))
                .hint("write it without a prefix length")
        })
    };
    let given = |key| args.get(key).map(|_| args.texts(key));
    let has = |key| !args.list(key).is_empty();
    if has("addresses") && has("subnets") {
        return Err(args
            .invalid("subnets", "`addresses` already determines the subnets")
            .hint("give one of the two"));
    }
    let port_security = args.get("port_security").and_then(Value::as_bool);
    let is_open = port_security == Some(false);
    if let Some(key) =
        ["security_groups", "allowed_address_pairs"].into_iter().find(|key| is_open && has(key))
    {
        return Err(args
            .invalid(key, format!("a port without port security has no `{key}`"))
            .hint("leave one of the two out"));
    }
    let none_if_open = |key| given(key).or(is_open.then(Vec::new));
    Ok(Wanted {
        network: args.required_text("network").into(),
        security_groups: none_if_open("security_groups"),
        addresses: args.texts("addresses").iter().map(address).collect::<Result<_, _>>()?,
        subnets: args.texts("subnets"),
        pairs: none_if_open("allowed_address_pairs"),
        port_security,
    })
}

/// The port with what can be changed as it is wanted, and the fields that make it so.
fn settings(
    wanted: &Wanted,
    groups: Option<Vec<String>>,
    mut port: Port,
    is_new: bool,
) -> (Port, Json) {
    let mut fields = json!({});
    let sorted = |mut list: Vec<String>| {
        list.sort();
        list
    };
    if let Some(groups) = groups.filter(|it| is_new || *it != sorted(port.security_groups.clone()))
    {
        fields["security_groups"] = json!(groups);
        port.security_groups = groups;
    }
    if let Some(pairs) = wanted
        .pairs
        .clone()
        .map(sorted)
        .filter(|it| *it != sorted(port.allowed_address_pairs.clone()))
    {
        fields["allowed_address_pairs"] =
            pairs.iter().map(|it| json!({"ip_address": it})).collect();
        port.allowed_address_pairs = pairs;
    }
    if let Some(is_on) = wanted.port_security.filter(|it| is_new || *it != port.port_security) {
        fields["port_security_enabled"] = is_on.into();
        port.port_security = is_on;
    }
    (port, fields)
}

fn decide_present(wanted: &Wanted, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let place = &subject.place;
    let network = place.network(facts, &wanted.network)?;
    let subnets = place.subnets(facts, &network, &wanted.subnets)?;
    let groups = wanted.security_groups.as_ref().map(|keys| place.security_groups(facts, keys));
    let groups = groups.transpose()?;
    let old = match own_ports(subject, facts)?.as_slice() {
        [] => return Ok(create(wanted, subject, network, subnets, groups).into()),
        [port] => port.clone(),
        _ => {
            let message = "several ports have this name; delete all but one by their ids";
            return Err(Halt::refuse(message));
        }
    };
    let has = |address: &IpAddr| old.addresses.iter().any(|its| its.parse() == Ok(*address));
    if old.network != network
        || !wanted.addresses.iter().all(has)
        || !subnets.iter().all(|id| old.subnets.contains(id))
    {
        return Err(Halt::refuse(format!(
            "{old} has {} on network {}, and no state moves a port; delete it with openstack.port_absent",
            old.addresses.join(", "),
            old.network
        )));
    }
    let (port, fields) = settings(wanted, groups, old.clone(), false);
    if fields == json!({}) {
        return Ok(Decision::done(format!("{port} exists")));
    }
    let mut change = Change::new(format!("would change {port}"), format!("changed {port}"));
    let [old, new] = [old, port.clone()].map(|mut it| {
        it.security_groups.sort();
        json!(it)
    });
    for key in ["security_groups", "allowed_address_pairs", "port_security"] {
        if old[key] != new[key] {
            change = change.change(key, json!({"old": old[key], "new": new[key]}));
        }
    }
    Ok(change.action(Update { place: place.clone(), port, fields }).into())
}

fn create(
    wanted: &Wanted,
    subject: &Subject,
    network: String,
    subnets: Vec<String>,
    groups: Option<Vec<String>>,
) -> Change {
    let port = Port {
        id: simulated_id(&subject.key),
        name: subject.key.clone(),
        owner: Some(subject.owner.clone()),
        network,
        addresses: wanted.addresses.iter().map(ToString::to_string).collect(),
        subnets,
        port_security: true,
        ..Port::default()
    };
    let (port, mut fields) = settings(wanted, groups, port, true);
    fields["network_id"] = json!(port.network);
    let addresses = port.addresses.iter().map(|ip| json!({"ip_address": ip}));
    let fixed: Vec<_> =
        addresses.chain(port.subnets.iter().map(|id| json!({"subnet_id": id}))).collect();
    if !fixed.is_empty() {
        fields["fixed_ips"] = fixed.into();
    }
    Change::new(format!("would create {port}"), format!("created {port}"))
        .change("created", &port.name)
        .change("network", &wanted.network)
        .action(Create { subject: subject.clone(), fields, port })
}

pub fn port_absent() -> StateSpec {
    let signature =
        Signature::new("Deletes a port. One that is in use, or has another owner, is refused.")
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

struct Update {
    place: Place,
    /// As it is to be.
    port: Port,
    fields: Json,
}

#[async_trait]
impl Action for Update {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        Ok(self.place.cloud()?.update_port(writer, &self.port, &self.fields).await?)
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
