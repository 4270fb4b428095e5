//! `pool_member_present` and `pool_member_absent`.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, LiveQuestion, Observed,
    Outcome, Reader, Signature, StateSpec, Wait, Writer,
};
use saltern_model::{Diagnostic, Value};
use serde_json::{Value as Json, json};

use super::{Place, Subject, state};
use crate::{Pool, PoolMember};

fn declare(about: &str) -> Signature {
    Signature::new(about)
        .required("pool", Kind::Text, "A name or an id.")
        .required("address", Kind::Text, "The member's IP address.")
        .default("timeout", Kind::Number, 300, "Seconds to wait for the load balancer.")
}

pub fn pool_member_present() -> StateSpec {
    let signature = declare("A load balancer's pool has a member with this address and port. The state waits until it is provisioned.")
        .required("port", Kind::Int, "The port that the member listens on.")
        .optional("subnet", Kind::Text, "The id of its subnet, if that is not the load balancer's.");
    state(signature, ("pool member", true), read, decide_present)
}

pub fn pool_member_absent() -> StateSpec {
    let signature = declare("A load balancer's pool has no member with this address.").optional(
        "port",
        Kind::Int,
        "Only the member with this port.",
    );
    state(signature, ("pool member", false), read, decide_absent)
}

struct Wanted {
    pool: String,
    address: IpAddr,
    port: Option<u64>,
    subnet: Option<String>,
    timeout: Duration,
}

fn read(args: &Args, _: &Context) -> Result<Wanted, Diagnostic> {
    let port = args.int("port").map(u16::try_from).transpose();
    Ok(Wanted {
        pool: args.required_text("pool").into(),
        address: args
            .required_text("address")
            .parse()
            .map_err(|_| args.invalid("address", "this is not an IP address"))?,
        port: port
            .map_err(|_| args.invalid("port", "this is not a valid port").hint("give 1 to 65535"))?
            .map(u64::from),
        subnet: args.text_if_declared("subnet").map(String::from),
        timeout: args.seconds("timeout").unwrap_or_default(),
    })
}

#[derive(Clone, Debug)]
struct Called(Place, String);

#[async_trait]
impl LiveQuestion for Called {
    type Answer = Pool;

    async fn ask(&self, _: &Reader) -> Result<Pool, Failure> {
        Ok(self.0.cloud()?.pool(&self.1).await?)
    }
}

impl Wanted {
    fn look(&self, subject: &Subject, facts: &Facts) -> Observed<(Pool, Vec<PoolMember>)> {
        let pool = Pool::clone(&*facts.live(&Called(subject.place.clone(), self.pool.clone()))?);
        let is_meant = |it: &&PoolMember| {
            it.address.parse() == Ok(self.address) && self.port.is_none_or(|port| port == it.port)
        };
        let members = pool.members.iter().filter(is_meant).cloned().collect();
        Ok((pool, members))
    }

    fn wait_for(&self, members: &[PoolMember]) -> Option<Decision> {
        let busy = members.iter().find(|it| it.status.starts_with("PENDING"))?;
        let what = format!("the member {} of pool {} to be provisioned", self.address, self.pool);
        Some(Decision::Wait(Wait {
            what,
            last_seen: busy.status.clone(),
            timeout: self.timeout,
            interval: Duration::from_secs(1),
        }))
    }

    fn action(
        &self,
        subject: &Subject,
        pool: &Pool,
        member: PoolMember,
        fields: Option<Json>,
    ) -> Edit {
        Edit {
            question: Called(subject.place.clone(), self.pool.clone()),
            pool: pool.clone(),
            member,
            fields,
            timeout: self.timeout,
        }
    }
}

fn decide_present(wanted: &Wanted, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let ((pool, members), address) = (wanted.look(subject, facts)?, wanted.address.to_string());
    let place = format!("{address} in pool {}", pool.name);
    if members.iter().any(|it| it.status == "ERROR") {
        return Err(Halt::refuse(format!(
            "the member {place} is in ERROR; delete it with openstack.pool_member_absent"
        )));
    }
    if !members.is_empty() {
        return Ok(wanted
            .wait_for(&members)
            .unwrap_or_else(|| Decision::done(format!("there is a member {place}"))));
    }
    let (name, port) = (subject.key.clone(), wanted.port.unwrap_or_default());
    let mut fields = json!({"name": name, "address": address, "protocol_port": port});
    if let Some(id) = &wanted.subnet {
        fields["subnet_id"] = json!(id);
    }
    let change =
        Change::new(format!("would put {place}"), format!("put {place}")).change("created", &name);
    let member = PoolMember {
        id: String::new(),
        name,
        address,
        port,
        status: "ACTIVE".into(),
        is_plain: true,
    };
    Ok(change.action(wanted.action(subject, &pool, member, Some(fields))).then_confirm().into())
}

fn decide_absent(wanted: &Wanted, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let (pool, members) = wanted.look(subject, facts)?;
    let place = format!("{} in pool {}", wanted.address, pool.name);
    if members.is_empty() {
        return Ok(Decision::done(format!("there is no member {place}")));
    }
    Ok(wanted.wait_for(&members).unwrap_or_else(|| {
        let change = Change::new(
            format!("would delete the member {place}"),
            format!("deleted the member {place}"),
        )
        .change("deleted", Value::list(members.iter().map(|it| &it.id)));
        let delete =
            |change: Change, member| change.action(wanted.action(subject, &pool, member, None));
        members.into_iter().fold(change, delete).then_confirm().into()
    }))
}

struct Edit {
    question: Called,
    pool: Pool,
    member: PoolMember,
    /// With none, the member is deleted.
    fields: Option<Json>,
    timeout: Duration,
}

#[async_trait]
impl Action for Edit {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let Self { question, pool, member, fields, timeout } = self;
        Ok(question
            .0
            .cloud()?
            .change_member(writer, pool, member, fields.as_ref(), *timeout)
            .await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        let mut pool =
            Pool::clone(facts.simulated(&self.question).as_deref().unwrap_or(&self.pool));
        pool.members
            .retain(|it| (&it.address, it.port) != (&self.member.address, self.member.port));
        pool.members.extend(self.fields.is_some().then(|| self.member.clone()));
        facts.simulate_live(&self.question, pool);
    }
}
