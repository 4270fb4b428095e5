//! A change of membership: whether it is safe, what a dry run makes of it, and making it.

use std::time::Duration;

use async_trait::async_trait;
use saltern_cluster::quorum::Refusal;
use saltern_contract::{
    Action, Facts, Failure, Halt, LiveQuestion, Observed, Outcome, Reader, Writer,
};
use saltern_transport::Deadline;
use serde_json::json;
use tokio::sync::Mutex;

use crate::client::{Access, CallError, Client};
use crate::member::{Id, Member};
use crate::status::{ClusterStatus, Depth, StatusQuery, Unreachable};
use crate::url::Url;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// Hosts run side by side, and two changes that are each safe may not be safe together.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

#[derive(Clone, Debug)]
pub enum MemberChange {
    Add { url: Url, is_learner: bool },
    Promote(Member),
    Remove(Member),
}

impl MemberChange {
    pub fn check(&self, status: &ClusterStatus) -> Result<(), Failure> {
        let votes = status.votes();
        let learner = status.members.iter().find(|member| member.is_learner);
        let verdict = match (self, learner) {
            (Self::Add { is_learner: true, .. }, Some(learner)) => {
                return Err(Failure::new(format!(
                    "will not {}: etcd allows one learner at a time, and {learner} is one; \
                     promote or remove it first",
                    self.doing()
                )));
            }
            (Self::Add { is_learner: true, .. }, None) => votes.may_add_learner(),
            (Self::Add { .. }, _) => votes.may_add_voter(),
            (Self::Remove(member), _) if status.voters().any(|voter| voter.id == member.id) => {
                votes.may_remove_voter(status.is_up(member.id))
            }
            (Self::Promote(_) | Self::Remove(_), _) => votes.may_decide(),
        };
        verdict.map_err(|refusal| {
            let mut lines = vec![format!("will not {}: {refusal}", self.doing())];
            lines.extend(status.faults());
            lines.push(self.next_step(refusal).into());
            Failure::new(lines.join("\n"))
        })
    }

    /// Follows "would".
    pub fn doing(&self) -> String {
        let (verb, _, object) = self.words();
        format!("{verb} {object}")
    }

    /// A verb, its past tense and its object.
    pub fn words(&self) -> (&'static str, &'static str, String) {
        match self {
            Self::Add { url, is_learner: true } => ("add", "added", format!("{url} as a learner")),
            Self::Add { url, .. } => ("add", "added", format!("{url} as a voter")),
            Self::Promote(member) => ("promote", "promoted", member.to_string()),
            Self::Remove(member) => ("remove", "removed", member.to_string()),
        }
    }

    fn next_step(&self, refusal: Refusal) -> &'static str {
        match (refusal, self) {
            (Refusal::NoQuorum(_), _) => "bring members back, or restore etcd from a snapshot",
            (Refusal::LastVoter, _) => "add and promote another member first",
            (Refusal::LosesQuorum(_), Self::Add { .. }) => {
                "add it as a learner, which needs etcd 3.4 or later"
            }
            _ => "first bring back the member that is down, or remove it with etcd.member_absent",
        }
    }

    fn is_made(&self, status: &ClusterStatus) -> bool {
        match self {
            Self::Add { url, .. } => member_at(status, url).is_some(),
            Self::Promote(member) => status.voters().any(|voter| voter.id == member.id),
            Self::Remove(member) => status.member(member.id).is_none(),
        }
    }

    fn lay_over(&self, members: &mut Vec<Member>) {
        match self {
            Self::Add { url, is_learner } => members.push(Member {
                peer_urls: vec![url.to_string()],
                is_learner: *is_learner,
                ..Member::default()
            }),
            Self::Promote(promoted) => {
                members.iter_mut().for_each(|member| member.is_learner &= member.id != promoted.id);
            }
            Self::Remove(removed) => members.retain(|member| member.id != removed.id),
        }
    }

    async fn send(&self, client: &Client<'_>, url: &Url) -> Result<(), CallError> {
        let (call, body) = match self {
            Self::Add { url, is_learner } => {
                ("add", json!({"peerURLs": [url.to_string()], "isLearner": is_learner}))
            }
            Self::Promote(member) => ("promote", json!({"ID": member.id})),
            Self::Remove(member) => ("remove", json!({"ID": member.id})),
        };
        client.write(url, &format!("cluster/member/{call}"), &body).await
    }

    /// The voters that are up and will still be there afterwards, with their URLs.
    fn live_voters(&self, status: &ClusterStatus) -> Vec<(Id, Url)> {
        let leaves = |id| matches!(self, Self::Remove(member) if member.id == id);
        let ids =
            status.voters().map(|voter| voter.id).filter(|id| status.is_up(*id) && !leaves(*id));
        ids.filter_map(|id| Some((id, status.report(id)?.url.clone()))).collect()
    }
}

fn member_at<'a>(status: &'a ClusterStatus, url: &Url) -> Option<&'a Member> {
    status.members.iter().find(|member| member.peers().any(|peer| peer == *url))
}

/// The status, with the changes that a dry run has simulated.
pub fn status(
    facts: &Facts,
    access: &Access,
    depth: Depth,
) -> Observed<Result<ClusterStatus, Unreachable>> {
    let answer = facts.live(&StatusQuery { access: access.clone(), depth });
    let failed = matches!(answer, Err(Halt::Failed(_)));
    if failed && facts.has_simulated() {
        // An earlier state may be the one that writes the certificates.
        facts.mark_uncertain(
            "an earlier state may write the certificates needed to connect to etcd",
        );
    }
    let mut answer = answer?.as_ref().clone();
    if let Ok(status) = &mut answer {
        for change in facts.live(&Overlay(status.cluster))?.iter() {
            change.lay_over(&mut status.members);
        }
    }
    Ok(answer)
}

/// The changes to one cluster that a dry run has simulated, whichever endpoints they went through.
#[derive(Clone, Debug)]
struct Overlay(#[expect(dead_code, reason = "questions are told apart by how they print")] Id);

#[async_trait]
impl LiveQuestion for Overlay {
    type Answer = Vec<MemberChange>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, _: &Reader) -> Result<Vec<MemberChange>, Failure> {
        Ok(Vec::new())
    }
}

pub struct Reconfigure {
    change: MemberChange,
    cluster: Id,
    query: StatusQuery,
    timeout: Duration,
}

impl Reconfigure {
    pub fn new(
        change: MemberChange,
        status: &ClusterStatus,
        access: &Access,
        timeout: Duration,
    ) -> Self {
        let urls = change.live_voters(status).into_iter().map(|(_, url)| url).collect();
        let query = StatusQuery { access: access.through(urls), depth: Depth::Members };
        Self { change, cluster: status.cluster, query, timeout }
    }

    async fn attempt(&self, client: &Client<'_>, status: &ClusterStatus) -> Result<(), CallError> {
        let nobody = || CallError::Passing("none of the remaining voting members is up".into());
        let (id, url) = self.change.live_voters(status).into_iter().next().ok_or_else(nobody)?;
        if let (MemberChange::Remove(member), Some(leader)) = (&self.change, status.leader())
            && leader.id() == member.id
        {
            // A handover spares the clients an election. The removal works without it.
            let call = "maintenance/transfer-leadership";
            let _ = client.write(&leader.url, call, &json!({"targetID": id})).await;
        }
        self.change.send(client, &url).await
    }
}

#[async_trait]
impl Action for Reconfigure {
    /// Looks before every attempt, so a request whose answer was lost is not repeated blindly.
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let _turn = ONE_AT_A_TIME.lock().await;
        let client = Client::new(writer.reader(), &self.query.access).await?;
        let doing = self.change.doing();
        let mut deadline =
            Deadline::new(format!("trying to {doing}"), self.timeout, RETRY_INTERVAL);
        let (mut has_tried, mut was_accepted) = (false, false);
        loop {
            let last_seen = match self.query.ask_with(&client).await? {
                Err(Unreachable(causes)) => causes,
                Ok(status) if has_tried && self.change.is_made(&status) => {
                    report(&self.change, &status, outcome);
                    return Ok(());
                }
                Ok(_) if was_accepted => "etcd accepted it, but does not show it yet".into(),
                Ok(status) => match self.change.check(&status) {
                    Err(refusal) if has_tried => refusal.message,
                    verdict if verdict.is_err() || self.change.is_made(&status) => {
                        return Err(Failure::stale("etcd's members changed meanwhile"));
                    }
                    _ => {
                        has_tried = true;
                        match self.attempt(&client, &status).await {
                            Ok(()) => {
                                was_accepted = true;
                                continue;
                            }
                            Err(CallError::Passing(cause)) => cause,
                            Err(error) => return Err(error.into_failure(&doing)),
                        }
                    }
                },
            };
            deadline.not_yet(last_seen).await.map_err(|timed_out| {
                Failure::new(format!(
                    "{timed_out}; apply again to see the current status, with a longer `timeout` if need be"
                ))
            })?;
        }
    }

    fn simulate(&self, facts: &mut Facts) {
        let question = Overlay(self.cluster);
        let mut changes = facts.live(&question).map(|known| known.to_vec()).unwrap_or_default();
        changes.push(self.change.clone());
        facts.simulate_live(&question, changes);
    }
}

/// A new member's id is known only now.
fn report(change: &MemberChange, status: &ClusterStatus, outcome: &mut Outcome) {
    if let MemberChange::Add { url, .. } = change
        && let Some(member) = member_at(status, url)
    {
        outcome.comment += &format!(", with id {}", member.id);
    }
}
