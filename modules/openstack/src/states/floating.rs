//! `floating_ip_attached`

use std::net::Ipv4Addr;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, LiveQuestion, Observed,
    Outcome, Reader, Signature, StateSpec, Writer,
};

use super::{Place, Subject, state};
use crate::{FloatingIp, Server};

pub fn floating_ip_attached() -> StateSpec {
    let signature = Signature::new(
        "Attaches one of the project's floating IPs to a server. Fails if it is attached to something else.",
    )
    .optional("name", Kind::Text, "The address. The state's id, by default.")
    .required("server", Kind::Text, "A name or an id.")
    .optional(
        "fixed_address",
        Kind::Text,
        "Which of the server's addresses to attach it to. Its first IPv4 address, by default.",
    );
    state(signature, ("floating IP", true), |args: &Args, _: &Context| Ok(args.clone()), decide)
}

#[derive(Clone, Debug)]
struct Called(Place, String);

#[async_trait]
impl LiveQuestion for Called {
    type Answer = FloatingIp;

    async fn ask(&self, _: &Reader) -> Result<FloatingIp, Failure> {
        Ok(self.0.cloud()?.floating_ip(&self.1).await?)
    }
}

fn decide(args: &Args, Subject { place, key, .. }: &Subject, facts: &Facts) -> Observed<Decision> {
    let (ip, name) =
        (facts.live(&Called(place.clone(), key.clone()))?, args.required_text("server"));
    let Ok([server]) = <[Server; 1]>::try_from(place.find(facts, name)?) else {
        return Err(Halt::refuse(format!(
            "there is not exactly one server {name}; see `openstack server list`"
        )));
    };
    if ip.device == server.id {
        return Ok(Decision::done(format!("{key} is attached to {server}")));
    }
    if !ip.device.is_empty() {
        let other = place.find::<Server>(facts, &ip.device)?.pop();
        // A dry run may have deleted it.
        if other.is_some() || !facts.has_simulated() {
            let other = other.map_or(ip.device.clone(), |it| it.to_string());
            return Err(Halt::refuse(format!(
                "{key} is attached to {other}, so it is left alone; detach it there first"
            )));
        }
    }
    let change = Change::new(
        format!("would attach {key} to {server}"),
        format!("attached {key} to {server}"),
    );
    let fixed = args.text("fixed_address").map(String::from);
    let ip = FloatingIp { device: server.id, ..FloatingIp::clone(&ip) };
    Ok(change
        .change("server", server.name)
        .action(Attach { place: place.clone(), ip, fixed })
        .into())
}

struct Attach {
    place: Place,
    /// As it is to be.
    ip: FloatingIp,
    fixed: Option<String>,
}

#[async_trait]
impl Action for Attach {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let cloud = self.place.cloud()?;
        let ports = cloud.ports_on(&self.ip.device).await?;
        let is_meant = |it: &&String| {
            self.fixed.as_ref().map_or(it.parse::<Ipv4Addr>().is_ok(), |fixed| fixed == *it)
        };
        let found =
            ports.iter().find_map(|port| Some((port, port.addresses.iter().find(is_meant)?)));
        let (port, fixed) = found.ok_or_else(|| {
            Failure::new("the server has no such IPv4 address; correct `fixed_address`")
        })?;
        Ok(cloud.attach(writer, &self.ip, &port.id, fixed).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.simulate_live(&Called(self.place.clone(), self.ip.address.clone()), self.ip.clone());
    }
}
