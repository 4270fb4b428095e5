//! `apply --expect`: what was approved is what runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_engine::{Approval, Fleet};
use saltern_model::{Code, Diagnostic};

use crate::rendered_project::RenderedProject;
use crate::work::fleet_digest;

/// The digest that `diff` printed. The fleet must keep inputs.
pub struct ExpectedDigest(pub String);

#[async_trait]
impl Approval for ExpectedDigest {
    /// Renders the work as `diff` did, with placeholders for encrypted values, but from live hosts.
    async fn confirm(
        &self,
        fleet: &Arc<Fleet>,
        answering: Vec<String>,
        targeted: usize,
        sls: &[String],
    ) -> Result<(), Vec<Diagnostic>> {
        if answering.len() < targeted {
            let message =
                "the digest cannot be confirmed without every host, so nothing was changed";
            let error = Diagnostic::error(Code::HostUnreachable, message);
            return Err(error.hint("bring the host back, or review a narrower --target").into());
        }
        let sealed = fleet.with_project(fleet.project.sealed()?);
        let side = Arc::new(RenderedProject::of_apply(sealed, sls));
        let digests = fleet.each(answering, |_, id| {
            let side = side.clone();
            async move { Ok(side.render(&id).await?.digest.map(|digest| (id, digest))) }
        });
        let actual = fleet_digest(
            &digests.await.into_iter().flatten().flatten().collect::<BTreeMap<_, _>>(),
        );
        if actual.trim_start_matches("sha256:") == self.0.trim().trim_start_matches("sha256:") {
            return Ok(());
        }
        let message = format!("this is not the work that was approved: its digest is {actual}");
        let hint = "use the same revision, SLS and --target as the review; if the hosts have changed, run \
                `saltern facts save DIR` and review `saltern diff` again";
        Err(Diagnostic::error(Code::UnexpectedWork, message).hint(hint).into())
    }
}
