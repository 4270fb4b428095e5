//! What all the states of one command know, whichever host they are for.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use saltern_transport::Output;

use crate::{Failure, HostQuestion};

#[derive(Clone, Default)]
pub struct RunNotes(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    declared: HashSet<String>,
    restarts: Vec<Started>,
}

impl RunNotes {
    fn lock(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Things in the cluster that some state wants to exist, as their claims name them.
    pub fn declare(&self, things: impl IntoIterator<Item = String>) {
        self.lock().declared.extend(things);
    }

    pub fn is_declared(&self, thing: &str) -> bool {
        self.lock().declared.contains(thing)
    }

    /// The hosts that have rebooted, or whose kubelet was restarted. The latest is last.
    pub fn restarts(&self) -> Vec<Started> {
        self.lock().restarts.clone()
    }

    pub(crate) fn add_restart(&self, started: Started) {
        self.lock().restarts.push(started);
    }
}

/// When a host and its kubelet started, in seconds since 1970 on the host's own clock.
#[derive(Clone, Debug)]
pub struct Started {
    /// Its name, and then its addresses.
    pub names: Vec<String>,
    pub boot_id: String,
    pub boot: i64,
    pub kubelet: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct WhenStarted;

impl HostQuestion for WhenStarted {
    type Answer = Started;

    fn name(&self) -> Option<String> {
        Some("start times".into())
    }

    /// Process 1 tells of a container's start too. The kernel counts in hundredths of a second.
    fn script(&self) -> String {
        r#"set -e; cat /proc/sys/kernel/random/boot_id; sed -n 's/^btime //p' /proc/stat
echo "$(sed 's/.*) //' /proc/1/stat 2>/dev/null | cut -d' ' -f20)"
echo "$(systemctl show -p ExecMainStartTimestampMonotonic kubelet 2>/dev/null | cut -d= -f2)"
uname -n; hostname -I 2>/dev/null || :"#
            .into()
    }

    fn parse(&self, output: Output) -> Result<Started, Failure> {
        if !output.succeeded() {
            return Err(Failure::of_command("learn when the host started", &output));
        }
        let text = output.text();
        let mut lines = text.lines();
        let boot_id = lines.next().unwrap_or_default().into();
        let [kernel, ticks, micros] =
            [(); 3].map(|()| lines.next().and_then(|it| it.parse::<i64>().ok()).unwrap_or(0));
        Ok(Started {
            boot_id,
            boot: kernel.saturating_add(ticks / 100),
            kubelet: (micros > 0).then(|| kernel.saturating_add(micros / 1_000_000)),
            names: lines.flat_map(str::split_whitespace).map(str::to_lowercase).collect(),
        })
    }
}
