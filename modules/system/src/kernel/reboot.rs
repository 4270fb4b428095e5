//! Restarting the host.

use saltern_contract::{
    Args, Change, Decision, Facts, FunctionSpec, Halt, Kind, Module, Observed, Rule, Signature,
};

use crate::script::{Printed, action, require_root};

const REBOOT: &str = "if [ -d /run/systemd/system ]; then systemctl reboot; else reboot; fi";

/// Debian leaves a file. dnf's command exits with 1 for a reboot, as it does for any error.
const PENDING: &str = r#"if [ -e /run/reboot-required ] || [ -e /run/reboot-needed ]; then echo due; exit; fi
if { command -v apt-get && [ -s /var/lib/dpkg/status ] || command -v zypper; } >/dev/null; then echo no; exit; fi
set -- needs-restarting -r
! command -v dnf >/dev/null || { scratch=$(mktemp -d) || exit; trap 'rm -rf "$scratch"' EXIT; }
[ -z "${scratch-}" ] || set -- dnf -y '--disablerepo=*' --disableplugin=generate_completion_cache \
    --setopt=cachedir="$scratch" --setopt=logdir="$scratch" --setopt=persistdir="$scratch" "$@"
if said=$("$@" 2>&1); then echo no; else
    case $said in *'Reboot is required'*) echo due ;; *) printf '%s\n' "$said" ;; esac
fi"#;

pub fn module() -> Module {
    let signature = Signature::new(
        "Restarts the host, and waits until it is back with a new boot id. Guard it with \
         `onchanges` or `only_on_pending_reboot`.",
    )
    .default("timeout", Kind::Number, 900, "Seconds to wait for the host.")
    .flag("only_on_pending_reboot", false, "Only if the package manager says that a reboot is due.")
    .unsupported(&["at_time", "message", "force_close", "in_seconds"]);
    let waiting = Signature::new("Waits for a reboot that something else has begun. The host must still be up when this state starts.")
        .default("timeout", Kind::Number, 900, "Seconds to wait for the host.");
    let rule = Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide };
    Module::built_in("system", "The host as a whole.")
        .state("reboot", rule.state(signature.clone()).command())
        .state("wait_for_reboot", Rule { decide: await_boot, ..rule }.state(waiting).command())
        .function("reboot", rule.function(signature))
        .function(
            "reboot_due",
            FunctionSpec::lookup(
                Signature::new("Whether the package manager says that a reboot is due."),
                |_, facts| Ok(is_due(facts)?.into()),
            ),
        )
}

fn await_boot(args: &Args, _: &Facts) -> Observed<Decision> {
    let change = Change::new("would wait for its reboot", "it has rebooted").change("reboot", true);
    Ok(change
        .action(action("wait", ":"))
        .reboots(args.seconds("timeout").unwrap_or_default())
        .into())
}

fn is_due(facts: &Facts) -> Observed<bool> {
    match facts.host(&Printed::new("pending reboot", PENDING))?.as_deref() {
        Some("due") => Ok(true),
        Some("no") => Ok(false),
        said => Err(Halt::refuse(format!(
            "could not learn whether a reboot is due: {}; with dnf, install dnf-plugins-core",
            said.and_then(|text| text.lines().next())
                .unwrap_or("there is no room for a temporary folder")
        ))),
    }
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    if args.flag("only_on_pending_reboot") && !is_due(facts)? {
        return Ok(Decision::done("no reboot is due"));
    }
    require_root(facts, "reboot")?;
    let change = Change::new("would reboot", "rebooted")
        .change("reboot", true)
        .action(action("reboot", REBOOT));
    Ok(change.reboots(args.seconds("timeout").unwrap_or_default()).into())
}
