//! One run of the package manager, reported by what it really changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{Action, Change, Facts, Failure, Outcome, Writer};
use saltern_model::{Map, Value};
use saltern_transport::{Input, Request, quote};

use super::inventory::{Installed, Inventory};
use super::manager::LOCKS;
use crate::common::old_and_new;
use crate::script::{answer, request};

/// A package file that has to be on the host first. The script finds it under `$packages`.
#[derive(Clone)]
pub struct Delivery {
    pub file_name: String,
    /// A command that prints the file.
    pub command: String,
    pub input: Input,
}

pub struct Transaction {
    pub doing: String,
    pub script: String,
    pub deliveries: Vec<Delivery>,
    pub before: Arc<Inventory>,
    pub after: Inventory,
}

/// Runs a script in a session of its own, so that it goes on if the link is lost or the run is
/// stopped. Its output waits in files that have no name.
fn detached(script: &str) -> Request {
    let script = quote(&request(&format!("{LOCKS}{script}")).script);
    request(&format!(
        r#"out=$(mktemp -p /run 2>/dev/null || mktemp); err=$out.err; (umask 77; : >"$err")
exec 3>"$out" 4<"$out" 5>"$err" 6<"$err"; rm "$out" "$err"
status=0; $(command -v setsid) sh -c {script} </dev/null >&3 2>&5 3>&- 4<&- 5>&- 6<&- || status=$?
cat <&4; cat <&6 >&2; exit $status"#
    ))
}

impl Transaction {
    /// For a state that has nothing else to do.
    pub fn repair(before: Arc<Inventory>) -> Change {
        let after = Inventory::clone(&before);
        let (doing, script) = ("finish an interrupted transaction".into(), before.manager.repair());
        let transaction = Self { doing, script, deliveries: Vec::new(), before, after };
        transaction
            .into_change("finished an interrupted transaction".into())
            .change("repaired", true)
    }

    pub fn into_change(mut self, did: String) -> Change {
        // The state's own work may be what fixes it, so that goes on whatever the repair comes to.
        if std::mem::take(&mut self.after.is_interrupted)
            && self.script != self.before.manager.repair()
        {
            self.script = format!("{} || :\n{}", self.before.manager.repair(), self.script);
        }
        let change = Change::new(format!("would {}", self.doing), did);
        let changes = differences(&self.before, &self.after);
        changes
            .into_iter()
            .fold(change, |change, (name, value)| change.change(name, value))
            .action(self)
    }

    async fn run(&self, writer: &Writer) -> Result<(), Failure> {
        if self.deliveries.is_empty() {
            return writer.must(&self.doing, detached(&self.script)).await.map(drop);
        }
        let made = writer.run(request("mktemp -d -p /var/tmp")).await?;
        let folder = format!("packages={}", quote(&answer("make a temporary folder", &made)?));
        let result = async {
            for Delivery { file_name, command, input } in &self.deliveries {
                let save = format!("{folder}\n{command} >\"$packages\"/{}", quote(file_name));
                writer
                    .must(&format!("fetch {file_name}"), request(&save).input(input.clone()))
                    .await?;
            }
            let script = format!("{folder}\ntrap 'rm -rf \"$packages\"' EXIT\n{}", self.script);
            writer.must(&self.doing, detached(&script)).await
        };
        let result = result.await;
        writer.run(request(&format!("{folder}; rm -rf \"$packages\""))).await?;
        result.map(drop)
    }
}

#[async_trait]
impl Action for Transaction {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let result = self.run(writer).await;
        match writer.reader().ask(&Installed).await {
            Ok(now) => {
                let planned = differences(&self.before, &self.after);
                outcome.changes.retain(|name, _| !planned.contains_key(name));
                outcome.changes.extend(differences(&self.before, &now));
                outcome.value = outcome.changes.clone().into();
                result
            }
            Err(failure) => result.and(Err(failure)),
        }
    }

    fn simulate(&self, facts: &mut Facts) {
        // A package brings files, users and scripts of its own. A hold does not.
        if self.before.versions != self.after.versions
            || self.before.remains != self.after.remains
            || self.before.is_interrupted
        {
            facts.mark_side_effects();
        }
        facts.simulate_host(&Installed, self.after.clone());
    }
}

fn differences(before: &Inventory, after: &Inventory) -> Map {
    let [old, new] = [before, after].map(|side| BTreeSet::from_iter(&side.versions));
    let marked = [before, after].into_iter().flat_map(|side| side.held.iter().chain(&side.remains));
    let names: BTreeSet<&str> = old
        .symmetric_difference(&new)
        .map(|(name, _)| &***name)
        .chain(marked.map(String::as_str))
        .collect();
    let change = |name: &str| {
        let [old, new] = [before, after].map(|side| side.shown_version(name));
        let [was_held, held] = [before, after].map(|side| side.is_held(name));
        let purged = before.remains.contains(name) && !after.remains.contains(name);
        let mut change = match (old == new, purged) {
            (false, _) => old_and_new(old, new),
            (true, true) => old_and_new("remains", ""),
            (true, false) => Value::Map(Map::default()),
        };
        if was_held != held {
            change.merge(Value::map([("held", held)]));
        }
        change.is_truthy().then(|| (name.into(), change))
    };
    names.into_iter().filter_map(change).collect()
}
