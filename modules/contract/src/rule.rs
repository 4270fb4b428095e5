//! States that need nothing but their arguments.

use saltern_model::Diagnostic;

use crate::{
    Args, Claim, Decision, Facts, FunctionSpec, Observed, Prepared, Query, Signature, State,
    StateSpec,
};

/// A state as three plain functions of its arguments. One that reads the state tree, reacts to a
/// watch or makes claims implements [`State`] instead.
///
/// ```
/// use saltern_contract::files::FileQuery;
/// use saltern_contract::{Decision, Halt, Rule, Signature};
///
/// let rule = Rule {
///     check: |_| Ok(()),
///     needs: |args| vec![FileQuery::Target(args.name().into()).into()],
///     decide: |args, facts| match facts.files().target(args.name())? {
///         Some(_) => Ok(Decision::done("it exists")),
///         None => Err(Halt::refuse("it does not exist")),
///     },
/// };
/// let spec = rule.state(Signature::new("Fails unless the path exists."));
/// assert!(spec.signature.parameter("name").is_some());
/// ```
#[derive(Clone, Copy)]
pub struct Rule {
    /// What the signature cannot express. It runs offline, and an error is invalid input.
    pub check: fn(&Args) -> Result<(), Diagnostic>,
    /// As [`State::needs`].
    pub needs: fn(&Args) -> Vec<Query>,
    /// As [`State::decide`].
    pub decide: fn(&Args, &Facts) -> Observed<Decision>,
}

type Edits = fn(&Args) -> Vec<Claim>;

impl Rule {
    pub fn state(self, signature: Signature) -> StateSpec {
        self.editing(signature, |_| Vec::new())
    }

    /// As [`Self::state`], with its [`State::edits`].
    pub fn editing(self, signature: Signature, edits: Edits) -> StateSpec {
        StateSpec::new(signature, move |args, _| self.prepare(args, edits))
    }

    /// The same change, for `module.run` and `saltern exec`.
    pub fn function(self, signature: Signature) -> FunctionSpec {
        FunctionSpec::change(signature, move |args, _| self.prepare(args, |_| Vec::new()))
    }

    fn prepare(self, args: &Args, edits: Edits) -> Prepared {
        (self.check)(args)?;
        Ok(Box::new(Bound(self, args.clone(), edits)))
    }
}

struct Bound(Rule, Args, Edits);

impl State for Bound {
    fn needs(&self) -> Vec<Query> {
        (self.0.needs)(&self.1)
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        (self.0.decide)(&self.1, facts)
    }

    fn edits(&self) -> Vec<Claim> {
        (self.2)(&self.1)
    }
}
