//! `apply --expect`: what was approved is what runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use saltern_model::{Code, Diagnostic, Value};

use super::side::Side;
use super::work::fleet_digest;
use crate::Fleet;

/// Renders the work as `diff` did, with placeholders for encrypted values, but from live hosts.
/// The fleet must keep inputs.
pub(crate) async fn confirm_digest(
    fleet: &Arc<Fleet>,
    answering: Vec<String>,
    targeted: usize,
    sls: &[String],
    expected: &str,
) -> Result<(), Vec<Diagnostic>> {
    if answering.len() < targeted {
        let message = "the digest cannot be confirmed without every host, so nothing was changed";
        let error = Diagnostic::error(Code::HostUnreachable, message);
        return Err(error.hint("bring the host back, or review a narrower --target").into());
    }
    let sealed = fleet.fork_for(Arc::new(fleet.project.sealed()?), &Value::Null);
    let side = Arc::new(Side::of_apply(sealed, sls));
    let digests = fleet.each(answering, |_, id| {
        let side = side.clone();
        async move { Ok(side.render(&id).await?.digest.map(|digest| (id, digest))) }
    });
    let actual =
        fleet_digest(&digests.await.into_iter().flatten().flatten().collect::<BTreeMap<_, _>>());
    if actual.trim_start_matches("sha256:") == expected.trim().trim_start_matches("sha256:") {
        return Ok(());
    }
    let message = format!("this is not the work that was approved: its digest is {actual}");
    let hint = "use the same revision, SLS and --target as the review; if the hosts have changed, run \
                `saltern facts save DIR` and review `saltern diff` again";
    Err(Diagnostic::error(Code::UnexpectedWork, message).hint(hint).into())
}
