//! `server_group_present` and `server_group_absent`.

use async_trait::async_trait;
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Signature, StateSpec, Writer,
};

use super::lookups::simulated_id;
use super::{Place, Subject, new_name, state};
use crate::Server;
use crate::api::ServerGroup;

/// A create whose answer was lost may have left an empty twin, which is ignored.
pub(super) fn one(place: &Place, key: &str, facts: &Facts) -> Observed<Option<ServerGroup>> {
    let mut found = place.find::<ServerGroup>(facts, key)?.into_iter();
    let Some(first) = found.next() else { return Ok(None) };
    match found.all(|other| other.members.is_empty() && other.policy == first.policy) {
        true => Ok(Some(first)),
        false => {
            Err(Halt::refuse(format!("several server groups are called {key}; name one by its id")))
        }
    }
}

pub fn server_group_present() -> StateSpec {
    let policies =
        Kind::one_of(&["anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity"]);
    let about = "How its servers are placed: `anti-affinity` for a new group, and any for one that exists, by default.";
    let signature = Signature::new("A server group exists.").optional("policy", policies, about);
    let read =
        |args: &Args, _: &Context| new_name(args).map(|()| args.text("policy").map(String::from));
    state(signature, ("server group", true), read, decide_present)
}

fn decide_present(policy: &Option<String>, subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let name = &subject.key;
    match (one(&subject.place, name, facts)?, policy) {
        (Some(group), Some(policy)) if group.policy != *policy => Err(Halt::refuse(format!(
            "server group {name} has the policy {}, and Nova cannot change one; use another name",
            group.policy
        ))),
        (Some(_), _) => Ok(Decision::done(format!("server group {name} exists"))),
        (None, _) => {
            let policy = policy.as_deref().unwrap_or("anti-affinity").to_owned();
            let group = ServerGroup {
                id: simulated_id(name),
                name: name.clone(),
                policy,
                members: Vec::new(),
            };
            let change = Change::new(
                format!("would create server group {name}"),
                format!("created server group {name}"),
            );
            let change = change.change("created", name).change("policy", &group.policy);
            Ok(change.action(Create { place: subject.place.clone(), group }).into())
        }
    }
}

pub fn server_group_absent() -> StateSpec {
    let signature = Signature::new(
        "Deletes a server group. Nova stores no owner for a group, so one that still has members is refused.",
    )
    .optional("name", Kind::Text, "The group's name or id. The state's id, by default.");
    state(signature, ("server group", false), |_, _| Ok(()), decide_absent)
}

fn decide_absent(_: &(), subject: &Subject, facts: &Facts) -> Observed<Decision> {
    let Subject { place, key, .. } = subject;
    let groups = place.find::<ServerGroup>(facts, key)?;
    if groups.is_empty() {
        return Ok(Decision::done(format!("there is no server group {key}")));
    }
    for member in groups.iter().flat_map(|group| &group.members) {
        if let Some(server) = place.find::<Server>(facts, member)?.pop() {
            return Err(Halt::refuse(format!(
                "server group {key} has {server} in it, so it is left alone; delete its servers first"
            )));
        }
    }
    let change = Change::new(
        format!("would delete server group {key}"),
        format!("deleted server group {key}"),
    );
    let delete = |change: Change, group| change.action(Delete { place: place.clone(), group });
    Ok(groups.into_iter().fold(change.change("deleted", key), delete).into())
}

struct Create {
    place: Place,
    group: ServerGroup,
}

#[async_trait]
impl Action for Create {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let ServerGroup { name, policy, .. } = &self.group;
        let id = self.place.cloud()?.create_group(writer, name, policy).await?;
        outcome.comment += &format!(", with id {id}");
        Ok(())
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate(facts, &self.group.id, Some(self.group.clone()));
    }
}

struct Delete {
    place: Place,
    group: ServerGroup,
}

#[async_trait]
impl Action for Delete {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        Ok(self.place.cloud()?.delete_group(writer, &self.group).await?)
    }

    fn simulate(&self, facts: &mut Facts) {
        self.place.simulate::<ServerGroup>(facts, &self.group.id, None);
    }
}
