//! From a unit's status and the things to do to it, to a change.

use async_trait::async_trait;
use saltern_contract::{Action, Args, Change, Decision, Facts, Failure, Observed, Outcome, Writer};
use saltern_transport::quote;

use super::unit::{Status, Unit};
use crate::script::{action, require_root};

/// systemd calls a simple service started once it is forked. One that cannot read its settings
/// has died by this many seconds later.
const SETTLING: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Unmask { runtime: bool },
    Mask { runtime: bool },
    Enable,
    Disable,
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
}

impl Verb {
    /// The words for systemctl, for what would be done, and for what was.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Unmask { runtime: false } => ["unmask", "unmask", "unmasked"],
            Self::Unmask { runtime: true } => ["unmask --runtime", "unmask", "unmasked"],
            Self::Mask { runtime: false } => ["mask", "mask", "masked"],
            Self::Mask { runtime: true } => ["mask --runtime", "mask", "masked"],
            Self::Enable => ["enable", "enable", "enabled"],
            Self::Disable => ["disable", "disable", "disabled"],
            Self::Start => ["start", "start", "started"],
            Self::Stop => ["stop", "stop", "stopped"],
            Self::Restart => ["restart", "restart", "restarted"],
            Self::Reload => ["reload", "reload", "reloaded"],
            Self::ForceReload => ["reload-or-restart", "reload", "reloaded"],
        }
    }

    fn leaves_running(self) -> bool {
        matches!(self, Self::Start | Self::Restart | Self::Reload | Self::ForceReload)
    }

    /// Whether the unit's own programs run, which may do anything.
    pub fn runs_programs(self) -> bool {
        self.leaves_running() || self == Self::Stop
    }

    fn apply(self, status: &mut Status) {
        match self {
            Self::Unmask { .. } | Self::Disable => status.install = "disabled".into(),
            Self::Mask { runtime: false } => status.install = "masked".into(),
            Self::Mask { runtime: true } => status.install = "masked-runtime".into(),
            Self::Enable => status.install = "enabled".into(),
            Self::Stop => status.activity = "inactive".into(),
            _ => status.activity = "active".into(),
        }
    }

    fn script(self, args: &Args) -> String {
        let command = self.words()[0];
        if !self.runs_programs() {
            return format!("systemctl -q {command} -- \"$unit\"\n");
        }
        if args.flag_if_declared("no_block") {
            return format!("systemctl --no-block {command} -- \"$unit\"\n");
        }
        let mut script = format!("systemctl {command} -- \"$unit\" || explain\n");
        let delay = args
            .get_if_declared("init_delay")
            .and_then(|_| args.seconds("init_delay"))
            .map(|delay| delay.as_secs_f64());
        if self.leaves_running() {
            script += &format!("sleep {} 2>/dev/null || sleep 1\n", delay.unwrap_or(SETTLING));
            script += "systemctl -q is-active -- \"$unit\" || explain 'It did not stay running.'\n";
        } else if let Some(delay) = delay {
            script += &format!("sleep {delay}\n");
        }
        script
    }
}

const HELPERS: &str = r#"explain() { echo "$@" >&2; systemctl status --no-pager --full -n 15 -- "$unit" >&2 || :; exit 1; }
"#;

/// systemd reads changed unit files first. That alone is no change to the host.
pub fn to_change(args: &Args, facts: &Facts, status: &Status, verbs: &[Verb]) -> Observed<Change> {
    require_root(facts, "control services")?;
    let unit = Unit::named(args.name());
    let mut script = format!("unit={}\n{HELPERS}", quote(&unit.0));
    if status.stale {
        script += "systemctl daemon-reload\n";
    }
    // An alias goes when its unit is disabled, and cannot be masked.
    script += "id=$(systemctl show -p Id -- \"$unit\"); unit=${id#Id=}\n";
    let mut after =
        Status { stale: false, exists: status.exists || facts.is_invented(), ..status.clone() };
    for verb in verbs {
        script += &verb.script(args);
        verb.apply(&mut after);
    }
    let [would, did] = [1, 2]
        .map(|form| verbs.iter().map(|verb| verb.words()[form]).collect::<Vec<_>>().join(" and "));
    let (change, doing) = match verbs {
        [] => (
            Change::new("systemd would read the changed unit", "systemd read the changed unit")
                .uncertain("only systemd can tell what the changed unit needs"),
            "reload systemd".into(),
        ),
        _ => (
            Change::new(format!("would {would}"), &did).change(&did, args.name()),
            format!("{would} {}", unit.0),
        ),
    };
    let runs_programs = verbs.iter().any(|verb| verb.runs_programs());
    let starts = verbs.iter().any(|verb| matches!(verb, Verb::Start | Verb::Restart));
    let starts_kubelet = starts && unit.0 == "kubelet.service";
    let change = change.action(action(doing, &script).with_effect(move |facts| {
        if runs_programs {
            facts.mark_side_effects();
        }
        facts.simulate_host(&unit, after.clone());
    }));
    Ok(if starts_kubelet { change.action(NoteRestart) } else { change })
}

/// So that a later wait for the Node does not take the Ready from before.
struct NoteRestart;

#[async_trait]
impl Action for NoteRestart {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        writer.reader().note_restart().await
    }

    fn simulate(&self, _: &mut Facts) {}
}

/// For the functions, which do as they are told.
pub fn at_once(args: &Args, facts: &Facts, verb: Verb) -> Observed<Decision> {
    Ok(to_change(args, facts, &*facts.host(&Unit::named(args.name()))?, &[verb])?.into())
}
