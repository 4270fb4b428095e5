//! The checks of these modules, and the version that many of them take.

use async_trait::async_trait;
use saltern_cluster::node::version_of;
use saltern_contract::{
    Args, Claim, Decision, Facts, Findings, Halt, Kind, Observed, Reader, Scope, Signature, State,
    StateSpec,
};
use saltern_model::Diagnostic;
use semver::Version;

use crate::kinds;

type Look = fn(&Args, &Facts) -> Observed<Findings>;

pub fn spec(signature: Signature, scope: Scope, look: Look) -> StateSpec {
    let spec = StateSpec::new(Findings::declare(signature), move |args, _| {
        args.get_if_declared("version").map(|_| version(args)).transpose()?;
        Ok(Box::new(Check { args: args.clone(), look, scope }))
    });
    spec.scope(scope)
}

pub fn with_version(signature: Signature) -> Signature {
    signature.required("version", Kind::Text, "The version of Kubernetes, such as `1.34.3`.")
}

pub fn version(args: &Args) -> Result<Version, Diagnostic> {
    let text = args.required_text("version");
    version_of(text).ok_or_else(|| {
        args.invalid("version", format!("`{text}` is not a version"))
            .hint("write all three numbers, as in 1.34.3")
    })
}

/// [`version`], for a decision.
pub fn target(args: &Args) -> Observed<Version> {
    version(args).map_err(|error| Halt::refuse(error.message))
}

struct Check {
    args: Args,
    look: Look,
    scope: Scope,
}

#[async_trait]
impl State for Check {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        Findings::decide((self.look)(&self.args, facts), &self.args)
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        match self.scope {
            Scope::Cluster => kinds::require_cluster(reader.cluster()).await,
            Scope::Host | Scope::Cloud | Scope::Nothing => Ok(()),
        }
    }
}
