//! What only reads: `is_member`, `healthy`, `version_at_least` and `members`.

use saltern_cluster::node::version_of;
use saltern_contract::{
    Args, Decision, Facts, Failure, Findings, FunctionSpec, Halt, Kind, Observed, Signature,
    StateSpec, unchecked,
};
use saltern_model::Value;

use super::selector::own_member_missing;
use super::{Setting, state};
use crate::change;
use crate::client::Access;
use crate::member::{Id, Member};
use crate::status::{Depth, Report};

pub fn is_member() -> StateSpec {
    let about = "Fails unless a member's peer URL has one of this host's IPv4 or IPv6 addresses, \
                 or a name for one of them.";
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
    let timeout_help = "Seconds to wait for etcd to become healthy.";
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

pub fn version_at_least() -> StateSpec {
    let signature =
        Signature::new("Checks that every member reports the given etcd version or later.")
            .required("version", Kind::Text, "Such as `3.5.32`.")
            .flag("own", false, "Ask only this host's member.");
    let read = |args: &Args| match version_of(args.required_text("version")) {
        Some(_) => Ok(args.clone()),
        None => Err(args
            .invalid("version", "that is not a version")
            .hint("write all three numbers, as in 3.5.32")),
    };
    state(Findings::declare(signature), read, |args, setting, facts| {
        Findings::decide(look_at_versions(args, setting, facts), args)
    })
}

fn look_at_versions(args: &Args, setting: &Setting, facts: &Facts) -> Observed<Findings> {
    let (least, status) = (args.required_text("version"), setting.status(facts, Depth::Members)?);
    let members = match args.flag("own") {
        true => setting.host.resolver(facts)?.own_members(&status, None)?,
        false => status.members.iter().collect(),
    };
    let nobody =
        members.is_empty().then(|| unchecked("etcd's version", "this host is not an etcd member"));
    let problems = members.into_iter().filter_map(|member| match status.report(member.id) {
        None => Some(unchecked(format!("the version of {member}"), "it does not answer")),
        Some(Report { status: said, .. }) => (version_of(&said.version) < version_of(least))
            .then(|| format!("{member} runs etcd {}, and needs {least} or later", said.version)),
    });
    Ok(Findings::fine(format!("etcd is at {least} or later")).problems(problems).problems(nobody))
}

pub fn members() -> FunctionSpec {
    let about = "The members, each with id (hex), id_number, name, peer_urls, client_urls, \
                 is_learner and started.";
    FunctionSpec::lookup(Access::declare(Signature::new(about)), |args, facts| {
        let access = super::access_of(args)?;
        let status = change::status(facts, &access, Depth::Endpoints)?.map_err(Failure::from)?;
        Ok(Value::list(status.members.iter().map(Member::to_value)))
    })
}

pub fn status() -> FunctionSpec {
    let about = "The same list as `etcd.members`. Each member also has `fault` (none if healthy) and, if it answers, \
                 `version`, `is_leader`, `revision`, and `size` and `size_in_use` in bytes.";
    FunctionSpec::lookup(Access::declare(Signature::new(about)), |args, facts| {
        let status = change::status(facts, &super::access_of(args)?, Depth::Health)?
            .map_err(Failure::from)?;
        let describe = |member: &Member| {
            let mut all = member.to_value();
            all.merge(Value::map([("fault", status.fault(member))]));
            if let Some(Report { status: said, .. }) = status.report(member.id) {
                all.merge(Value::map([
                    ("version", Value::from(&said.version)),
                    ("is_leader", (said.leader == Some(member.id)).into()),
                    ("revision", said.header.revision.0.into()),
                    ("size", said.size.0.into()),
                    ("size_in_use", said.size_in_use.0.into()),
                ]));
            }
            all
        };
        Ok(Value::list(status.members.iter().map(describe)))
    })
}
