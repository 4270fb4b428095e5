//! What only reads: `is_member`, `healthy` and `members`.

use saltern_contract::{
    Decision, Facts, Failure, FunctionSpec, Halt, Kind, Observed, Signature, StateSpec,
};
use saltern_model::Value;

use super::selector::own_member_missing;
use super::{Setting, state};
use crate::change;
use crate::client::Access;
use crate::member::{Id, Member};
use crate::status::Depth;

pub fn is_member() -> StateSpec {
    let about = "Fails unless a member's peer URL names one of this host's addresses, of either \
                 family, or an alias of any of them.";
    state(Signature::new(about), |_| Ok(()), decide_is_member)
}

fn decide_is_member(_: &(), setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let resolver = setting.host.resolver(facts)?;
    let status = setting.status(facts, Depth::Endpoints)?;
    match resolver.own_members(&status, None)?.first() {
        Some(member) => Ok(Decision::done(format!("this host is {member}, {}", member.role()))),
        None => Err(own_member_missing(&resolver, &status)),
    }
}

pub fn healthy() -> StateSpec {
    let about = "Fails unless every member answers, follows a leader and has no alarm.";
    let timeout_help = "Seconds to wait for that.";
    let signature = Signature::new(about).default("timeout", Kind::Number, 0, timeout_help);
    state(signature, |_| Ok(()), decide_healthy)
}

fn decide_healthy(_: &(), setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let trouble = match change::status(facts, &setting.access, Depth::Health)? {
        Err(silence) => Failure::from(silence).message,
        Ok(status) => {
            if status.member(Id::default()).is_some() {
                // A member that a dry run has only simulated may be running by now.
                facts.mark_uncertain("a member that an earlier state adds may be running by then");
            }
            let (votes, faults) = (status.votes(), status.faults());
            if faults.is_empty() {
                return Ok(Decision::done(format!("every member is healthy: {votes}")));
            }
            let summary = match votes.may_decide() {
                Ok(()) => format!("etcd has quorum but is not healthy: {votes}"),
                Err(refusal) => refusal.to_string(),
            };
            format!("{summary}\n{}", faults.join("\n"))
        }
    };
    match setting.timeout.is_zero() {
        true => Err(Halt::refuse(trouble)),
        false => Ok(setting.wait("etcd to be healthy".into(), trouble)),
    }
}

pub fn members() -> FunctionSpec {
    let about = "The members, each with id (hex), id_number, name, peer_urls, client_urls, \
                 is_learner and started.";
    FunctionSpec::lookup(Access::declare(Signature::new(about)), |args, facts| {
        let access = Access::from_args(args).map_err(|invalid| {
            Failure::new(format!("{}; {}", invalid.message, invalid.hint.unwrap_or_default()))
        })?;
        let status = change::status(facts, &access, Depth::Endpoints)?.map_err(Failure::from)?;
        Ok(Value::list(status.members.iter().map(Member::to_value)))
    })
}
