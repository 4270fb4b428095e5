//! `blockdev.formatted`

use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Signature,
};
use saltern_transport::quote;

use crate::common::{check_words, old_and_new};
use crate::script::{action, asked, words};

pub fn module() -> Module {
    let signature = Signature::new("Makes a file system on a device that holds nothing.")
        .required("name", Kind::Path, "The device; the id, by default.")
        .default("fs_type", Kind::Text, "ext4", "The file system.")
        .flag(
            "force",
            false,
            "Even if it holds another file system, or partitions. Their data is lost.",
        );
    let rule =
        Rule { check: |args| check_words(args, &["fs_type"]), needs: |_| Vec::new(), decide };
    Module::built_in("blockdev", "Block devices.").state("formatted", rule.state(signature))
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (device, wanted) = (args.name(), args.required_text("fs_type"));
    // blkid exits with 2 both for a blank device and for one that it cannot read.
    let script = format!(
        "dd if={0} of=/dev/null count=1 2>/dev/null || {{ echo 'it is missing, or not readable' >&2; exit 1; }}\nblkid -p -o export {0} || [ $? = 2 ]",
        quote(device)
    );
    let found = asked(format!("read {device}"), &script).text(facts)?.unwrap_or_default();
    let held = found.lines().find_map(|line| {
        line.strip_prefix("TYPE=").or(line.starts_with("PTTYPE=").then_some("partitions"))
    });
    match held {
        Some(kind) if kind == wanted => return Ok(Decision::done(format!("it has {kind}"))),
        Some(kind) if !args.flag("force") => {
            return Err(Halt::refuse(format!(
                "{device} holds {kind}; to erase it, set `force: true`"
            )));
        }
        _ => {}
    }
    // wipefs refuses a device that is mounted.
    let script = format!(
        "wipefs --all --quiet {}\nmkfs {} </dev/null",
        quote(device),
        words(["-t", wanted, device])
    );
    let change =
        Change::new("would format it", "formatted it").change("fs_type", old_and_new(held, wanted));
    Ok(change.action(action(format!("format {device}"), &script)).then_confirm().into())
}
