//! What happens during a run, as it happens. Secrets are masked before an event exists.

use crate::report::StateReport;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// Hosts are being reached, and their playbooks rendered and checked.
    Checking {
        hosts: usize,
    },
    Checked {
        host: &'a str,
    },
    /// All input is valid, and this many hosts will run.
    Running {
        hosts: usize,
    },
    /// A step of an orchestration.
    StepStarted {
        step: &'a str,
    },
    HostStarted {
        host: &'a str,
        states: usize,
    },
    StateStarted {
        host: &'a str,
        label: &'a str,
    },
    /// A wait or a retry has more to say than it had before.
    Waiting {
        host: &'a str,
        note: &'a str,
    },
    StateFinished {
        host: &'a str,
        state: &'a StateReport,
    },
    HostFinished {
        host: &'a str,
        error: Option<&'a str>,
    },
}

pub trait Observer: Send + Sync {
    fn observe(&self, event: Event);
}
