//! Who holds a run's lock, and whether they still live.

use std::{fmt, fs};

use serde::Serialize;

use crate::format::{Holder, Lock, Process};

impl Holder {
    pub(crate) fn this_process() -> Self {
        let pid = std::process::id();
        let process =
            this_machine().zip(born(pid)).map(|(machine, born)| Process { machine, born });
        Self { who: saltern_engine::who(), pid, process }
    }

    /// Only a runner on this machine can be known to be gone.
    fn is_gone(&self) -> bool {
        let Some(process) = &self.process else { return false };
        // `/proc` may hide other users' processes, and a signal that is not permitted does not.
        let pid = i32::try_from(self.pid).ok().and_then(rustix::process::Pid::from_raw);
        let is_hidden = pid.is_some_and(|pid| {
            rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::PERM)
        });
        this_machine().as_ref() == Some(&process.machine)
            && born(self.pid).map_or(!is_hidden, |born| born != process.born)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} (pid {})", self.who, self.pid)
    }
}

fn this_machine() -> Option<String> {
    let Ok(boot) = fs::read_to_string("/proc/sys/kernel/random/boot_id") else {
        let asked =
            std::process::Command::new("sysctl").args(["-n", "kern.bootsessionuuid"]).output();
        return Some(String::from_utf8(asked.ok()?.stdout).ok()?.trim().to_owned())
            .filter(|it| !it.is_empty());
    };
    Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

/// The start time of a process that has not ended. With no `/proc` all have the same, so a pid that
/// is used again keeps a lock until it expires.
fn born(pid: u32) -> Option<String> {
    if !fs::exists("/proc/self/stat").ok()? {
        let pid = rustix::process::Pid::from_raw(pid.try_into().ok()?)?;
        return rustix::process::test_kill_process(pid).ok().map(|()| "-".into());
    }
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18).map(String::from)
}

/// A lock, and the seconds since it was renewed. They are negative if a clock was set back.
#[derive(Clone, Debug)]
pub struct ObservedLock {
    pub lock: Lock,
    pub age: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Liveness {
    Live,
    /// It is not renewed, or a clock has jumped, but its holder may only be suspended or cut off.
    Expired,
    /// Its holder ran on this machine, and has ended.
    Dead,
}

impl ObservedLock {
    pub fn liveness(&self) -> Liveness {
        if self.lock.holder.is_gone() {
            Liveness::Dead
        } else if self.age.unsigned_abs() > self.lock.seconds.into() {
            Liveness::Expired
        } else {
            Liveness::Live
        }
    }
}
