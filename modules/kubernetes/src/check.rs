//! Checks: states that change nothing, and name every problem that they find.

use std::time::Duration;

use async_trait::async_trait;
use saltern_cluster::node::version_of;
use saltern_contract::{
    Args, Claim, Decision, Facts, FailureKind, Halt, Kind, Observed, Reader, Scope, Signature,
    State, StateSpec, Wait,
};
use saltern_model::Diagnostic;
use semver::Version;

use crate::kinds;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Findings {
    /// What is said when there is no problem.
    pub fine: String,
    /// Each is a line, with its way out.
    pub problems: Vec<String>,
    /// What is worth knowing, and what could not be learned.
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn fine(comment: impl Into<String>) -> Self {
        Self { fine: comment.into(), ..Self::default() }
    }

    pub fn problems(self, problems: impl IntoIterator<Item = String>) -> Self {
        Self { problems: self.problems.into_iter().chain(problems).collect(), ..self }
    }

    pub fn warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: self.warnings.into_iter().chain(warnings).collect(), ..self }
    }
}

type Look = fn(&Args, &Facts) -> Observed<Findings>;

pub fn spec(signature: Signature, scope: Scope, look: Look) -> StateSpec {
    let signature = signature
        .flag("accept", false, "Report the problems as warnings, and succeed.")
        .optional("advice", Kind::Text, "A line to show after the problems.")
        .default("timeout", Kind::Number, 0, "Seconds to wait for the problems to pass.");
    let spec = StateSpec::new(signature, move |args, _| {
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
        let found = match (self.look)(&self.args, facts) {
            Err(Halt::Failed(failure)) if failure.kind == FailureKind::Failed => {
                Findings::default().problems([format!("could not check this: {failure}")])
            }
            found => found?,
        };
        let warn = |line: &String| format!("\nwarning: {line}");
        let warnings: String = found.warnings.iter().map(warn).collect();
        let timeout = self.args.seconds("timeout").unwrap_or_default();
        if found.problems.is_empty() {
            return Ok(Decision::done(found.fine + &warnings));
        }
        if self.args.flag("accept") {
            let accepted: String = found.problems.iter().map(warn).collect();
            return Ok(Decision::done(format!("its problems are accepted{accepted}{warnings}")));
        }
        let lines = found.problems.iter().map(String::as_str).chain(self.args.text("advice"));
        let last_seen = lines.collect::<Vec<_>>().join("\n");
        if timeout.is_zero() {
            return Err(Halt::refuse(last_seen + &warnings));
        }
        let what = format!("the check `{}` to pass", self.args.name());
        Ok(Decision::Wait(Wait { what, last_seen, timeout, interval: INTERVAL }))
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        match self.scope {
            Scope::Cluster => kinds::require_cluster(reader.cluster()).await,
            Scope::Host | Scope::Cloud | Scope::Nothing => Ok(()),
        }
    }
}
