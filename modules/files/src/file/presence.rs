//! `file.absent`, `file.exists` and `file.missing`

use saltern_contract::files::FileQuery;
use saltern_contract::{Args, Claim, Decision, Facts, Halt, Observed, Query, State, StateSpec};
use saltern_model::Diagnostic;

use crate::arguments;
use crate::claims::Claims;
use crate::draft::{Draft, REMOVE};

pub fn absent() -> StateSpec {
    let about = "Removes a file, a link, or a folder with all that is in it.";
    // Formulas choose between this function and one that makes the file, over one list of arguments.
    let signature = arguments::on_path(about).without_effect(&[
        "contents",
        "contents_pillar",
        "source",
        "source_hash",
        "template",
        "context",
        "defaults",
        "user",
        "group",
        "mode",
        "dir_mode",
        "makedirs",
        "target",
        "force",
    ]);
    StateSpec::new(signature, |args, _| Ok(Box::new(Absent::read(args, "name")?)))
}

pub struct Absent {
    path: String,
}

impl Absent {
    pub fn read(args: &Args, key: &str) -> Result<Self, Diagnostic> {
        let path = arguments::path(args, key)?;
        if path.split('/').all(|part| matches!(part, "" | "." | ".." | "~")) {
            let error = args.invalid(key, format!("saltern will not remove `{path}`"));
            return Err(error.hint(format!("check the variables in `{key}`")));
        }
        Ok(Self { path })
    }
}

impl State for Absent {
    fn needs(&self) -> Vec<Query> {
        vec![FileQuery::Entry(self.path.clone()).into()]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        let Some(found) = draft.files.entry(&self.path)? else {
            return Ok(Decision::done("already absent"));
        };
        draft.files.remove(&self.path)?;
        draft.note("removed", &self.path);
        Ok(draft.decide(REMOVE, found.kind.describe()))
    }

    fn claims(&self) -> Vec<Claim> {
        Claims::on(&self.path).exists(false).into_vec()
    }
}

/// `file.exists` or `file.missing`
pub fn assertion(must_exist: bool) -> StateSpec {
    let about = match must_exist {
        true => "A check: fails unless the path exists.",
        false => "A check: fails if the path exists.",
    };
    StateSpec::new(arguments::on_path(about), move |args, _| {
        Ok(Box::new(Assertion { path: arguments::path(args, "name")?, must_exist }))
    })
}

struct Assertion {
    path: String,
    must_exist: bool,
}

impl State for Assertion {
    fn needs(&self) -> Vec<Query> {
        vec![FileQuery::Target(self.path.clone()).into()]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let exists = facts.files().target(&self.path)?.is_some();
        let finding = format!("{} {}", self.path, if exists { "exists" } else { "does not exist" });
        if exists == self.must_exist {
            Ok(Decision::Done(finding))
        } else {
            Err(Halt::refuse(finding))
        }
    }
}
