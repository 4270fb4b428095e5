//! Progress on standard error: live lines on a terminal, plain ones in a pipe or beside logs.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use saltern_engine::{Event, Observer, RUNNER};

use super::applied::{mark, title_of};
use super::tell;
use super::text::{brief, count, harmless};

/// More hosts than this would scroll the terminal; the total still counts them.
const MOST_HOST_LINES: usize = 12;

pub enum Progress {
    Live(Live),
    Plain,
}

pub struct Live {
    screen: MultiProgress,
    total: ProgressBar,
    hosts: Mutex<HashMap<String, ProgressBar>>,
}

impl Progress {
    pub fn new(logging: bool) -> Self {
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        if logging || is_dumb || !std::io::stderr().is_terminal() {
            return Self::Plain;
        }
        let screen = MultiProgress::new();
        let total = screen.add(bar("{spinner} {msg}: {pos}/{len} hosts, {elapsed}"));
        Self::Live(Live { screen, total, hosts: Mutex::default() })
    }

    pub fn say(&self, line: &str) {
        self.suspend(|| tell(line));
    }

    /// Leaves the terminal to `work` meanwhile.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Live(live) => live.screen.suspend(work),
            Self::Plain => work(),
        }
    }

    pub fn clear(&self) {
        if let Self::Live(live) = self {
            live.hosts().drain().for_each(|(_, line)| line.finish_and_clear());
            live.total.finish_and_clear();
        }
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event) {
        match self {
            Self::Live(live) => live.show(event),
            Self::Plain => plain_line(event).iter().for_each(|line| tell(line)),
        }
    }
}

fn plain_line(event: Event) -> Option<String> {
    let (host, news) = match event {
        Event::StepStarted { step } => return Some(format!("step {}", brief(step, 200))),
        Event::HostStarted { host: RUNNER, .. } => return None,
        Event::HostStarted { host, states } => {
            (host, format!("started, {}", count(states, "state")))
        }
        Event::Waiting { host, note } => (host, brief(note, 300)),
        Event::StateFinished { host, state }
            if state.failed() || (state.changed && state.result.is_some()) =>
        {
            (host, format!("{} {}", mark(state).1, title_of(state)))
        }
        Event::HostFinished { host, error: Some(error) } => (host, brief(error, 300)),
        Event::HostFinished { host, error: None } => (host, "finished".into()),
        _ => return None,
    };
    Some(format!("{}: {news}", harmless(host)))
}

impl Live {
    fn hosts(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, stage: &'static str, hosts: usize) {
        self.total.reset();
        self.total.set_length(hosts as u64);
        self.total.set_message(stage);
        self.total.enable_steady_tick(Duration::from_millis(120));
    }

    fn show(&self, event: Event) {
        let line = |host| self.hosts().get(host).cloned().unwrap_or_else(ProgressBar::hidden);
        match event {
            Event::Checking { hosts } => self.start("connecting and checking", hosts),
            Event::Running { hosts } => self.start("running", hosts),
            Event::StepStarted { .. } => {
                self.screen.suspend(|| plain_line(event).iter().for_each(|line| tell(line)));
            }
            Event::Checked { .. } => self.total.inc(1),
            Event::HostStarted { host, states } if self.hosts().len() < MOST_HOST_LINES => {
                let line = self.screen.add(bar("  {prefix:.bold} {pos}/{len} {wide_msg}"));
                line.set_length(states as u64);
                line.set_prefix(harmless(host));
                self.hosts().insert(host.into(), line);
            }
            Event::HostStarted { .. } => {}
            Event::StateStarted { host, label: note } | Event::Waiting { host, note } => {
                line(host).set_message(brief(note, 200));
            }
            Event::StateFinished { host, state } => {
                line(host).inc(1);
                if state.failed() && !state.blocked {
                    self.screen.suspend(|| plain_line(event).iter().for_each(|line| tell(line)));
                }
            }
            Event::HostFinished { host, .. } => {
                self.hosts().remove(host).iter().for_each(ProgressBar::finish_and_clear);
                self.total.inc(1);
            }
        }
    }
}

fn bar(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::hidden().with_style(style)
}
