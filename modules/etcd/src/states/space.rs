//! Getting etcd's space back: `defragmented` and `alarms_disarmed`.

use async_trait::async_trait;
use saltern_contract::{
    Change, Decision, Facts, Failure, Halt, Kind, LiveQuestion, Observed, Reader, Signature,
    StateSpec,
};
use serde::Deserialize;
use serde_json::json;

use super::selector::own_member_missing;
use super::{Setting, state};
use crate::client::{Access, Client};
use crate::member::Id;
use crate::status::Depth;
use crate::url::Url;

const NO_SPACE: &str = "NOSPACE";
const MIB: u64 = 1 << 20;

pub fn defragmented() -> StateSpec {
    let about = "Defragments this host's member, if its unused space is over a tenth of its size and over 1 MiB. \
                 The member serves no requests meanwhile. If the NOSPACE alarm is raised, old revisions are compacted first.";
    let signature = Signature::new(about).default(
        "timeout",
        Kind::Number,
        600,
        "Seconds to allow for the defragmentation.",
    );
    state(signature, |_| Ok(()), decide_defragmented)
}

fn decide_defragmented(_: &(), setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let (resolver, status) =
        (setting.host.resolver(facts)?, setting.status(facts, Depth::Members)?);
    let own = *resolver
        .own_members(&status, None)?
        .first()
        .ok_or_else(|| own_member_missing(&resolver, &status))?;
    let report = status
        .report(own.id)
        .ok_or_else(|| Halt::refuse(format!("{own} does not answer; start it first")))?;
    let (size, in_use) = (report.status.size.0, report.status.size_in_use.0);
    let is_full = report.status.errors.iter().any(|error| error.contains(NO_SPACE));
    if !is_full && size.saturating_sub(in_use) < MIB.max(size / 10) {
        return Ok(Decision::done(format!(
            "{} of its {} MiB are in use",
            in_use / MIB,
            size / MIB
        )));
    }
    if let Some(down) = status.voters().find(|voter| !status.is_up(voter.id)) {
        return Err(Halt::refuse(format!(
            "{down} is down, so {own} cannot be taken offline to defragment it; first bring back the member that is down"
        )));
    }
    let what = format!("{own}, which uses {} of its {} MiB", in_use / MIB, size / MIB);
    let mut change =
        Change::new(format!("would defragment {what}"), format!("defragmented {what}"))
            .change("size", size);
    if is_full {
        let body = json!({"revision": report.status.header.revision.0, "physical": true});
        change = change.change("compacted", true).action(setting.write(
            &report.url,
            "drop old revisions",
            "kv/compaction",
            body,
        ));
    }
    Ok(change
        .action(setting.write(&report.url, "defragment", "maintenance/defragment", json!({})))
        .into())
}

pub fn alarms_disarmed() -> StateSpec {
    let about =
        "Disarms the NOSPACE alarm, which makes etcd refuse writes. Any other alarm is a failure.";
    state(Signature::new(about), |_| Ok(()), decide_disarmed)
}

fn decide_disarmed(_: &(), setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let status = setting.status(facts, Depth::Endpoints)?;
    let url = &status.reports.first().ok_or_else(|| Halt::refuse("no member answers"))?.url;
    let alarms = facts.live(&Alarms(setting.access.clone(), url.clone()))?;
    if let Some(Alarm { member, alarm }) = alarms.iter().find(|it| it.alarm != NO_SPACE) {
        return Err(Halt::refuse(format!(
            "member {member} has the alarm {alarm}; replace that member, or restore a backup"
        )));
    }
    if alarms.is_empty() {
        return Ok(Decision::done("there is no alarm"));
    }
    let change =
        Change::new("would disarm NOSPACE", "disarmed NOSPACE").change("disarmed", NO_SPACE);
    let disarm = |change: Change, it: &Alarm| {
        let body = json!({"action": "DEACTIVATE", "memberID": it.member, "alarm": NO_SPACE});
        change.action(setting.write(url, "disarm the alarm", "maintenance/alarm", body))
    };
    Ok(alarms.iter().fold(change, disarm).then_confirm().into())
}

#[derive(Clone, Debug)]
struct Alarms(Access, Url);

#[derive(Deserialize)]
struct Alarm {
    #[serde(rename = "memberID", default)]
    member: Id,
    alarm: String,
}

#[async_trait]
impl LiveQuestion for Alarms {
    type Answer = Vec<Alarm>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<Alarm>, Failure> {
        #[derive(Deserialize)]
        struct List {
            #[serde(default)]
            alarms: Vec<Alarm>,
        }
        let list =
            Client::new(reader, &self.0).await?.read::<List>(&self.1, "maintenance/alarm").await;
        Ok(list.map_err(|error| error.into_failure("list the alarms"))?.alarms)
    }
}
