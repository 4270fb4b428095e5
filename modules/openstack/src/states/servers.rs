//! `server_updated` and `server_absent`, and the changes that `server_present` shares with them.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Signature, StateSpec, Writer,
};
use saltern_model::Value;

use super::{Place, Subject, metadata, not_ours, owned, state};
use crate::{OWNER_KEY, Server};

const NAME: &str = "The server's name or id. The state's id, by default.";

/// The owner's one server of that name. Others of the name are ignored only if there is one.
pub(super) fn own_server(subject: &Subject, facts: &Facts) -> Observed<Option<Server>> {
    let (mut ours, others): (Vec<_>, Vec<_>) = subject
        .place
        .find::<Server>(facts, &subject.key)?
        .into_iter()
        .partition(|server| server.owner() == Some(&subject.owner));
    match (ours.as_slice(), others.first()) {
        ([], Some(other)) => {
            let mut refusal = not_ours(other, other.owner(), subject);
            if other.owner().is_none() {
                refusal.message +=
                    "; to take it over, use openstack.server_updated with `adopt: true`";
            }
            Err(refusal.into())
        }
        ([_, _, ..], _) => Err(ambiguous(&ours)),
        _ => Ok(ours.pop()),
    }
}

fn ambiguous(servers: &[Server]) -> Halt {
    let ids: Vec<_> = servers.iter().map(|server| server.id.as_str()).collect();
    Halt::refuse(format!("several servers have this name: {}; name one by its id", ids.join(", ")))
}

/// Sets what `wanted` has and the server lacks, if anything.
pub(super) fn annotate(
    place: &Place,
    server: &Server,
    wanted: &BTreeMap<String, String>,
) -> Option<Change> {
    let mut metadata = wanted.clone();
    metadata.retain(|key, value| server.metadata.get(key) != Some(value));
    let (would, did) = match metadata.contains_key(OWNER_KEY) {
        true => ("adopt", "adopted"),
        false => ("set the metadata of", "set the metadata of"),
    };
    let change = Change::new(format!("would {would} {server}"), format!("{did} {server}"));
    let change = change.change("metadata", Value::map(&metadata));
    let action = Annotate { place: place.clone(), server: server.clone(), metadata };
    (!action.metadata.is_empty()).then(|| change.action(action))
}

struct Annotate {
    place: Place,
    server: Server,
    metadata: BTreeMap<String, String>,
}

#[async_trait]
impl Action for Annotate {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        Ok(self.place.cloud()?.set_metadata(writer, &self.server, &self.metadata).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        let mut server = self.server.clone();
        server.metadata.extend(self.metadata.clone());
        self.place.simulate(facts, &self.server.id, Some(server));
    }
}

pub fn server_updated() -> StateSpec {
    let signature = Signature::new("Sets metadata on an existing server. Its other keys stay.")
        .optional("name", Kind::Text, NAME)
        .optional("metadata", Kind::Map, "Keys and values of up to 255 bytes.")
        .flag("adopt", false, "Take over a server that has no owner, so that it may be deleted.");
    let read = |args: &Args, _: &Context| Ok((metadata(args)?, args.flag("adopt")));
    state(owned(signature), ("server", true), read, decide_updated)
}

fn decide_updated(
    (metadata, adopts): &(BTreeMap<String, String>, bool),
    subject: &Subject,
    facts: &Facts,
) -> Observed<Decision> {
    let found = subject.place.find::<Server>(facts, &subject.key)?;
    let server = match found.as_slice() {
        [stray] if *adopts && stray.owner().is_none() => Some(stray.clone()),
        [_, _, ..] if *adopts && found.iter().all(|it| it.owner() != Some(&subject.owner)) => {
            return Err(ambiguous(&found));
        }
        _ => own_server(subject, facts)?,
    };
    let server = server.ok_or_else(|| {
        Halt::refuse(format!("there is no server {}; see `openstack server list`", subject.key))
    })?;
    let mut wanted = metadata.clone();
    wanted.insert(OWNER_KEY.into(), subject.owner.clone());
    let change = annotate(&subject.place, &server, &wanted);
    Ok(change.map_or_else(|| Decision::done(format!("{server} has this metadata")), Into::into))
}

pub fn server_absent() -> StateSpec {
    let signature = Signature::new(
        "Deletes a server, and waits for the cloud to confirm that. A server with another owner is refused.",
    )
    .optional("name", Kind::Text, NAME)
    .default("timeout", Kind::Number, 600, "Seconds to wait.");
    let read = |args: &Args, _: &Context| Ok(args.seconds("timeout").unwrap_or_default());
    state(owned(signature), ("server", false), read, decide_absent)
}

fn decide_absent(timeout: &Duration, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let Some(server) = own_server(subject, facts)? else {
        return Ok(Decision::done(format!("there is no server {}", subject.key)));
    };
    let change = Change::new(format!("would delete {server}"), format!("deleted {server}"));
    let change = change.change("deleted", &server.id);
    Ok(change.action(Delete { place: subject.place.clone(), server, timeout: *timeout }).into())
}

pub(super) struct Delete {
    pub place: Place,
    pub server: Server,
    pub timeout: Duration,
}

#[async_trait]
impl Action for Delete {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        Ok(self.place.cloud()?.delete_server(writer, &self.server, self.timeout).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate::<Server>(facts, &self.server.id, None);
    }
}
