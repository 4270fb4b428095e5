//! What the binary's subcommands do.

mod apply;
mod batches;
mod exec;
mod gaps;
mod init;
mod modules;
mod selection;
mod show;

use std::sync::Arc;

use saltern_model::{Diagnostic, Value};

use crate::fleet::{Fleet, Host, HostError};
use crate::report::{Answers, HostReport, Report};
pub use apply::{ApplyOptions, Approval, apply, apply_to};
pub use exec::exec;
pub use gaps::{Coverage, Gap, GapKind, GapOrigin, Gaps, gaps, write_stubs};
pub use init::init;
pub use modules::{Argument, Declaration, Member, declarations, modules, template_names};
pub use saltern_cluster::batch::Size as BatchSize;
pub use show::{Subject, show};

impl<T: Default> Report<T> {
    pub fn empty(fleet: &Fleet) -> Self {
        Self::new(&fleet.project.secrets)
    }

    /// With the warnings about the project as a whole.
    pub fn starting(fleet: &Fleet) -> Self {
        let mut report = Self::empty(fleet);
        report.note(None, fleet.warnings().to_vec());
        report
    }

    pub fn record_error(&mut self, fleet: &Fleet, host: &str, error: HostError) {
        let error = match error {
            HostError::Failed(cause) => fleet.mask(&cause),
            HostError::Invalid(diagnostics) => {
                self.note(Some(host), diagnostics);
                "invalid input: see the diagnostics".into()
            }
        };
        self.record(host, HostReport::failure(error), true);
    }
}

/// Asks each targeted host something that changes nothing.
pub async fn scan<F>(
    fleet: &Arc<Fleet>,
    key: &'static str,
    ask: impl Fn(Arc<Fleet>, Arc<Host>) -> F,
) -> Report<Answers>
where
    F: Future<Output = Answer> + Send + 'static,
{
    let hosts = match fleet.targeted().await {
        Ok(hosts) => hosts,
        Err(error) => return Report::invalid(error.into()),
    };
    let answers = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let asking = ask(fleet.clone(), host.clone());
        async move {
            let answer = fleet.unless_stopped(asking).await;
            host.link.rest().await;
            answer
        }
    });
    let mut report = Report::starting(fleet);
    report_answers(&mut report, fleet, key, &hosts, answers.await);
    report
}

/// A host's answer to `show` or `exec`, and any warnings.
pub type Answer = Result<(Value, Vec<Diagnostic>), HostError>;

/// Records each host's answer under `key`.
pub fn report_answers(
    report: &mut Report<Answers>,
    fleet: &Fleet,
    key: &'static str,
    hosts: &[Arc<Host>],
    answers: Vec<Answer>,
) {
    let secrets = &fleet.project.secrets;
    for (host, answer) in hosts.iter().zip(answers) {
        match answer {
            Ok((value, warnings)) => {
                report.note(Some(&host.id), warnings);
                let body = Answers::from([(key, secrets.mask_value(&value))]);
                report.record(&host.id, HostReport { error: None, body }, false);
            }
            Err(error) => {
                report.record_error(fleet, &host.id, error);
                let nothing = if key == "states" { Value::List(Vec::new()) } else { Value::Null };
                report.hosts.entry(host.id.clone()).or_default().body.insert(key, nothing);
            }
        }
    }
}
