//! Restarting the host.

use saltern_contract::{Args, Change, Decision, Facts, Kind, Module, Observed, Rule, Signature};

use crate::script::{Printed, action, require_root};

const REBOOT: &str = "if [ -d /run/systemd/system ]; then systemctl reboot; else reboot; fi";

/// Debian leaves a file. dnf's needs-restarting exits with 1, as it does when it is missing.
const PENDING: &str = "[ -e /run/reboot-required ] || [ -e /run/reboot-needed ] ||
    { command -v needs-restarting && needs-restarting -r | grep -q 'Reboot is required'; }";

pub fn module() -> Module {
    let signature = Signature::new(
        "Restarts the host, and waits until it is back with a new boot id. Guard it with \
         `onchanges` or `only_on_pending_reboot`.",
    )
    .default("timeout", Kind::Number, 900, "Seconds to wait for the host.")
    .flag("only_on_pending_reboot", false, "Only if the package manager says that a reboot is due.")
    .unsupported(&["at_time", "message", "force_close", "in_seconds"]);
    let rule = Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide };
    Module::built_in("system", "The host as a whole.")
        .state("reboot", rule.state(signature.clone()).command())
        .function("reboot", rule.function(signature))
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    if args.flag("only_on_pending_reboot") && facts.host(&Printed(PENDING.into()))?.is_none() {
        return Ok(Decision::done("no reboot is due"));
    }
    require_root(facts, "reboot")?;
    let change = Change::new("would reboot", "rebooted")
        .change("reboot", true)
        .action(action("reboot", REBOOT));
    Ok(change.reboots(args.seconds("timeout").unwrap_or_default()).into())
}
