//! Whether the new kubeadm accepts the cluster's configuration, and the flags that it will get.

use saltern_contract::{Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec};
use saltern_transport::quote;

use crate::check;
use crate::kubeadm::ask::kubeadm::{Written, declare};
use crate::kubeadm::ask::{Ask, complaint};
use crate::kubeadm::desired::where_to_edit;
use crate::kubeadm::folder::Folder;

pub fn config_accepted() -> StateSpec {
    let signature = Signature::new(
        "Checks that the new kubeadm accepts `kubeadm-config`, and the host's patches.",
    );
    check::spec(declare(check::with_version(signature)), Scope::Host, |args, facts| {
        let (version, written) = (check::target(args)?, Written::by_target(args, facts)?);
        if let Some(cause) = written.absence() {
            return Ok(Findings::unchecked(
                format!("kubeadm-config against kubeadm {version}"),
                cause,
            ));
        }
        Ok(Findings::fine(format!("kubeadm {version} accepts the configuration")).problems(
            written.rejection().map(|said| {
                format!(
                    "kubeadm {version} says: {said}; fix that {}, or in the patch",
                    where_to_edit(args, "kubeadm-config")
                )
            }),
        ))
    })
}

pub fn flags_known() -> StateSpec {
    let signature =
        Signature::new("Checks that a subcommand of the new kubeadm accepts the given flags.")
            .required(
                "command",
                Kind::one_of(&["apply", "node"]),
                "The subcommand of `kubeadm upgrade`.",
            )
            .required(
                "flags",
                Kind::list_of(Kind::Text),
                "The flags, with their dashes and values.",
            );
    check::spec(
        check::with_version(signature).with(Folder::parameter()),
        Scope::Host,
        look_at_flags,
    )
}

fn look_at_flags(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (version, command) = (check::target(args)?, args.required_text("command"));
    let flags: Vec<_> = args.texts("flags").iter().map(|flag| quote(flag)).collect();
    // `--help` stands on both sides, so that no flag can swallow it and let the command run.
    let script = format!(
        r#"said=$("$program" upgrade {command} --help {} --help 2>&1 </dev/null) || {{ part error; echo "$said"; }}"#,
        flags.join(" ")
    );
    if let Some(flag) =
        args.texts("flags").iter().find(|it| it.starts_with("--help") || it.starts_with("-h"))
    {
        return Ok(Findings::default().problems([format!("{flag} cannot be used in an upgrade")]));
    }
    Ok(match Ask::version("kubeadm", &version, &script, args, facts)? {
        Err(cause) => Findings::unchecked(format!("the flags for kubeadm {version}"), cause),
        Ok(parts) => {
            Findings::fine("kubeadm accepts the flags").problems(parts.get("error").map(|said| {
                format!("`kubeadm upgrade {command}` {version} says: {}", complaint(said))
            }))
        }
    })
}
