//! `file.touch`

use saltern_contract::files::{Attributes, FileQuery, Write, parent_of};
use saltern_contract::{
    Args, Claim, Decision, Facts, Kind, Observed, Query, Signature, State, StateSpec,
};
use saltern_model::{CompiledState, Diagnostic, RequisiteKind};

use crate::arguments;
use crate::claims::Claims;
use crate::draft::{CREATE, Draft, Verb};

pub fn spec() -> StateSpec {
    let about = "Creates an empty file. The times of one that exists are set only if they are \
                 given and differ, or if a requisite or guard such as `onchanges` lets it run.";
    let signature = Touch::declare(arguments::makedirs(arguments::on_path(about)));
    StateSpec::new(signature, |args, context| {
        Ok(Box::new(Touch::read(args, "name", is_triggered(context.state))?))
    })
}

/// Whether the state runs only on some occasion, so that the touch itself is what is wanted.
fn is_triggered(state: &CompiledState) -> bool {
    use RequisiteKind::{Onchanges, OnchangesAny, Onfail, OnfailAll, OnfailAny, Prereq};
    let triggers = [Onchanges, OnchangesAny, Onfail, OnfailAll, OnfailAny, Prereq];
    state.requisites.iter().any(|requisite| triggers.contains(&requisite.kind))
        || ["unless", "onlyif"].iter().any(|guard| state.args.contains_key(*guard))
}

pub struct Touch {
    path: String,
    read: Option<i64>,
    written: Option<i64>,
    makedirs: bool,
    always: bool,
}

impl Touch {
    pub fn declare(signature: Signature) -> Signature {
        signature.optional("atime", Kind::Int, "The access time, in seconds since 1970.").optional(
            "mtime",
            Kind::Int,
            "The modification time, in seconds since 1970.",
        )
    }

    pub fn read(args: &Args, path_key: &str, always: bool) -> Result<Self, Diagnostic> {
        let time = |key| args.int(key).and_then(|seconds| i64::try_from(seconds).ok());
        let (path, makedirs) =
            (arguments::path(args, path_key)?, args.flag_if_declared("makedirs"));
        Ok(Self { path, read: time("atime"), written: time("mtime"), makedirs, always })
    }

    fn touch(&self, facts: &Facts, always: bool) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        let Some(old) = draft.files.target(&self.path)? else {
            if self.makedirs {
                draft.make_folders(parent_of(&self.path), Attributes::default())?;
            }
            draft.files.write(&self.path, Write::new(Vec::new(), Attributes::default()))?;
            if self.read.or(self.written).is_some() {
                draft.files.touch(&self.path, self.read, self.written)?;
            }
            draft.note("new", &self.path);
            return Ok(draft.decide(CREATE, "the file"));
        };
        let times = [(self.read, old.times.read), (self.written, old.times.written)];
        if always || times.iter().any(|(wanted, found)| wanted.is_some_and(|time| time != *found)) {
            draft.files.touch(&self.path, self.read, self.written)?;
            draft.note("touched", &self.path);
        }
        Ok(draft.decide(Verb("touch", "touched"), "the file"))
    }
}

impl State for Touch {
    fn needs(&self) -> Vec<Query> {
        vec![FileQuery::Target(self.path.clone()).into()]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        self.touch(facts, self.always)
    }

    fn react(&self, facts: &Facts) -> Observed<Option<Decision>> {
        self.touch(facts, true).map(Some)
    }

    fn claims(&self) -> Vec<Claim> {
        Claims::on(&self.path).exists(true).into_vec()
    }
}
