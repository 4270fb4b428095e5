//! `member_present`, `member_promoted` and `member_absent`.

use saltern_contract::files::join;
use saltern_contract::{Args, Change, Decision, Facts, Halt, Kind, Observed, Signature, StateSpec};
use saltern_model::Diagnostic;

use super::selector::{Selector, at_most_one, own_member_missing};
use super::{Setting, state};
use crate::change::{MemberChange, Reconfigure};
use crate::member::Member;
use crate::status::{ClusterStatus, Depth, Report};
use crate::url::Url;

fn signature(about: &str, seconds: i32) -> Signature {
    let timeout_help = "Seconds to keep trying while etcd is not ready for the change.";
    Signature::new(about).default("timeout", Kind::Number, seconds, timeout_help)
}

fn decide_change(
    change: MemberChange,
    status: &ClusterStatus,
    setting: &Setting,
) -> Observed<Decision> {
    change.check(status)?;
    let (verb, past, object) = change.words();
    let described = Change::new(format!("would {verb} {object}"), format!("{past} {object}"));
    let action = Reconfigure::new(change, status, &setting.access, setting.timeout);
    Ok(described.change(past, object).action(action).into())
}

struct NewMember {
    url: Url,
    as_learner: bool,
    data_dir: String,
}

pub fn present() -> StateSpec {
    let signature = signature("Adds an etcd member with this peer URL, unless there is one. It does not start the member.", 60)
        .required("peer_url", Kind::Text, "Such as https://192.0.2.1:2380.")
        .flag("learner", true, "Add it as a non-voting learner, if etcd supports that (3.4 and later).")
        .default(
            "data_dir",
            Kind::Path,
            "/var/lib/etcd",
            "etcd's data folder, checked to tell a stopped member from one that lost its data.",
        );
    let read = |args: &Args| {
        Ok(NewMember {
            url: Url::from_argument(args, "peer_url", args.required_text("peer_url"))?,
            as_learner: args.flag("learner"),
            data_dir: args.required_text("data_dir").to_owned(),
        })
    };
    state(signature, read, decide_present)
}

fn decide_present(new_member: &NewMember, setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let NewMember { url, as_learner, data_dir } = new_member;
    let resolver = setting.host.resolver(facts)?;
    let status = setting.status(facts, Depth::Members)?;
    let Some(member) = at_most_one(resolver.members_like(&status, url)?)? else {
        let is_learner = *as_learner && status.reports.iter().all(Report::knows_learners);
        return decide_change(MemberChange::Add { url: url.clone(), is_learner }, &status, setting);
    };
    let present = format!("{member} is already {}", member.role());
    if !member.has_started() || status.report(member.id).is_some() {
        return Ok(Decision::done(present));
    }
    if !resolver.is_own(url)? {
        let finding = "does not answer: if it is only stopped, start it. If its data is gone";
        return Err(lost_member(member, finding, &status));
    }
    match facts.files().target(&join(data_dir, "member"))? {
        Some(_) => Ok(Decision::done(format!("{present}, but it does not answer"))),
        None => {
            let finding =
                format!("{data_dir} holds no data (see `data_dir`). As this host was wiped");
            Err(lost_member(member, &finding, &status))
        }
    }
}

/// A member that lost its data has forgotten its votes, and must not come back under its old id.
fn lost_member(member: &Member, finding: &str, status: &ClusterStatus) -> Halt {
    let next_step = match MemberChange::Remove(member.clone()).check(status) {
        Ok(()) => format!(
            "quorum holds without it: remove it with etcd.member_absent (member_id: {}), then \
             apply this again",
            member.id
        ),
        Err(_) => format!(
            "it cannot be replaced without quorum ({}): bring the other members back, or restore \
             etcd from a snapshot",
            status.votes()
        ),
    };
    Halt::refuse(format!(
        "{member} is still a member, but {finding}, it cannot rejoin under that id\n{next_step}"
    ))
}

pub fn promoted() -> StateSpec {
    let about = "Promotes a learner to a voting member, waiting for it to catch up. By default, this host's member.";
    state(Selector::declare(signature(about, 120)), Selector::from_args, decide_promoted)
}

fn decide_promoted(
    which: &Option<Selector>,
    setting: &Setting,
    facts: &Facts,
) -> Observed<Decision> {
    let resolver = setting.host.resolver(facts)?;
    let status = setting.status(facts, Depth::Members)?;
    let member = match which {
        None => at_most_one(resolver.own_members(&status, None)?)?
            .ok_or_else(|| own_member_missing(&resolver, &status))?,
        Some(which) => which.find(&resolver, &status)?.ok_or_else(|| {
            Halt::refuse(format!(
                "no member has {which}; add it with etcd.member_present\nthe members are {}",
                status.roll_call()
            ))
        })?,
    };
    if !member.is_learner {
        return Ok(Decision::done(format!("{member} is already {}", member.role())));
    }
    let change = MemberChange::Promote(member.clone());
    change.check(&status)?;
    match status.fault(member) {
        Some(fault) => {
            let what = format!("the learner at {} to come up", member.peer_urls.join(" "));
            Ok(setting.wait(what, fault))
        }
        None => decide_change(change, &status, setting),
    }
}

pub fn absent() -> StateSpec {
    let about =
        "Removes an etcd member, if it exists. A removal that would lose quorum is refused.";
    state(Selector::declare(signature(about, 60)), read_leaver, decide_absent)
}

/// There is no default: a state meant for another host must not remove the one that it runs on.
fn read_leaver(args: &Args) -> Result<Selector, Diagnostic> {
    Selector::from_args(args)?.ok_or_else(|| {
        args.invalid("peer_url", "etcd.member_absent does not say which member to remove")
            .hint("give `peer_url`, `member_id` or `member_name`")
    })
}

fn decide_absent(which: &Selector, setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let resolver = setting.host.resolver(facts)?;
    let status = setting.status(facts, Depth::Members)?;
    let Some(member) = which.find(&resolver, &status)? else {
        return Ok(Decision::done(format!("no member has {which}")));
    };
    // A host may run two members on two addresses, so being on the same host is not enough here.
    if let Selector::Peer(url) = which
        && resolver.members_at(&status, url)?.is_empty()
    {
        return Err(Halt::refuse(format!(
            "no member has {which}, but {member} is on another address of this host; to remove \
             it, give that URL"
        )));
    }
    decide_change(MemberChange::Remove(member.clone()), &status, setting)
}
