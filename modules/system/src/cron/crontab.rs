//! Reading and writing a user's table, through `crontab`.

use async_trait::async_trait;
use saltern_contract::files::{decode, encode, sha256, unified_diff};
use saltern_contract::{
    Action, Change, Decision, Facts, Failure, Given, HostQuestion, Item, Items, Observed, Outcome,
    Writer,
};
use saltern_transport::{Input, Output, quote};

use crate::accounts::existing_user;
use crate::script::{PRELUDE, answer, refuse_unless_simulated, request};

const NO_PROGRAM: i32 = 127;
const MOVED: i32 = 75;

/// By its user.
#[derive(Clone, Debug)]
pub struct Crontab(pub String);

impl Crontab {
    /// Defines `tab`, which is crontab for this user, and `list`.
    fn functions(&self) -> String {
        format!("user={}\n{}", quote(&self.0), include_str!("crontab.sh"))
    }

    pub fn read(&self, facts: &Facts) -> Observed<String> {
        Ok(Option::clone(&*facts.host(self)?).unwrap_or_default())
    }

    pub fn replace(self, facts: &Facts, new: String) -> Observed<Decision> {
        existing_user(facts, &self.0)?;
        if facts.host(&self)?.is_none() {
            refuse_unless_simulated(facts, "the host has no crontab program; install cron first")?;
        }
        let old = encode(&self.read(facts)?);
        let diff = unified_diff(&format!("crontab of {}", self.0), Some(&old), &encode(&new));
        let change =
            Change::new("would change the crontab", "changed the crontab").change("diff", diff);
        Ok(change.action(Replace { crontab: self, old: sha256(&old), new }).then_confirm().into())
    }
}

impl HostQuestion for Crontab {
    /// `None` if cron is not installed.
    type Answer = Option<String>;

    fn name(&self) -> Option<String> {
        Some(format!("crontab {}", self.0))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then(|| Some(String::new()))
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        let jobs = answer
            .iter()
            .flat_map(|it| it.lines())
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'));
        Some(
            jobs.map(|line| (format!("cron job of {}: {line}", self.0), Item::new("there")))
                .collect(),
        )
    }

    fn script(&self) -> String {
        format!("{PRELUDE}{}list", self.functions())
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        if output.status == NO_PROGRAM {
            return Ok(None);
        }
        answer(&format!("read the crontab of {}", self.0), &output)?;
        Ok(Some(decode(&output.stdout)))
    }
}

struct Replace {
    crontab: Crontab,
    /// The digest of the table that the new one was made from.
    old: String,
    new: String,
}

#[async_trait]
impl Action for Replace {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let (functions, old) = (self.crontab.functions(), &self.old);
        let script = format!(
            "{functions}[ \"$(list </dev/null | sha256sum)\" = '{old}  -' ] || exit {MOVED}\ntab -"
        );
        let output =
            writer.run(request(&script).input(Input::Bytes(encode(&self.new).into()))).await?;
        match output.status {
            MOVED => Err(Failure::stale("the crontab keeps changing; find what else writes it")),
            _ => answer("install the crontab", &output).map(drop),
        }
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.simulate_host(&self.crontab, Some(self.new.clone()));
    }
}
