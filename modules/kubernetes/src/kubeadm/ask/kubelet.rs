//! What the coming kubelet says to a host's flags, and to the configuration that it will get.

use saltern_contract::{Args, Facts, Observed};
use saltern_transport::quote;

use super::kubeadm::Written;
use super::{Answer, Ask, reason_in, write};
use crate::check;
use crate::kubeadm::installation::{Inspect, KUBELET_CONFIG};

/// A kubelet that does not reject this one proves nothing by taking the others.
const NO_SUCH_FLAG: &str = "no-such-flag";

/// It cannot take its lock, and so ends once it has validated its settings, before it does anything.
const START: &str = r#"timeout 30 "$program" --cert-dir "$scratch/pki" --root-dir "$scratch/kubelet" --lock-file /nonexistent/lock"#;
const GOT_THAT_FAR: [&str; 2] =
    ["unable to acquire file lock", "failed to construct kubelet dependencies"];
const OBJECTIONS: [&str; 4] =
    ["feature gate", "failed to validate", "failed to load", "invalid configuration"];

pub struct Kubelet(Answer);

impl Kubelet {
    pub fn ask(args: &Args, facts: &Facts) -> Observed<Self> {
        if args.get("version").is_none() {
            return Ok(Self(Err("no `version` is given".into())));
        }
        let host = facts.host(&Inspect)?;
        let flags = host.kubelet_flags();
        let mut script = String::new();
        for name in flags.iter().map(|flag| flag.name).chain([NO_SUCH_FLAG]) {
            let (part, flag) = (quote(&format!("flag {name}")), quote(&format!("--{name}=x")));
            script += &format!(
                "part {part}; timeout 30 \"$program\" {flag} --version 2>&1 | grep 'unknown flag'\n"
            );
        }
        let written = Written::by_target(args, facts)?;
        script +=
            &write("config.yaml", written.text("config").unwrap_or(host.part("kubelet config")));
        let is_settings = |name, value| {
            ["feature-gates", "config-dir"].contains(&name)
                || (name == "config" && value != KUBELET_CONFIG)
        };
        let settings = flags
            .iter()
            .filter(|it| is_settings(it.name, it.value) && !it.value.contains(['$', '%']));
        let settings: Vec<_> =
            settings.map(|it| quote(&format!("--{}={}", it.name, it.value))).collect();
        script += &format!(
            "part start; {START} --config \"$scratch/config.yaml\" {} 2>&1 </dev/null",
            settings.join(" ")
        );
        Ask::version("kubelet", &check::target(args)?, &script, args, facts).map(Self)
    }

    pub fn rejects(&self, flag: &str) -> Result<bool, String> {
        let parts = self.0.as_ref().map_err(String::clone)?;
        let rejects = |name| parts.contains_key(&format!("flag {name}"));
        rejects(NO_SUCH_FLAG)
            .then(|| rejects(flag))
            .ok_or("it accepts even a made-up flag, so it is not a real kubelet".into())
    }

    /// What it has against its configuration and feature gates, if anything.
    pub fn objection(&self) -> Result<Option<String>, String> {
        let parts = self.0.as_ref().map_err(String::clone)?;
        let said = parts.get("start").map_or("", String::as_str);
        if GOT_THAT_FAR.iter().any(|ending| said.contains(ending)) {
            return Ok(None);
        }
        let is_last_word = |line: &&str| line.starts_with("panic: ") || line.contains("err=");
        let line = said.lines().rfind(is_last_word).or(said.lines().last()).unwrap_or("nothing");
        // It goes on to print the whole configuration.
        let reason = reason_in(line.split(", path: ").next().unwrap_or(line));
        match OBJECTIONS.iter().any(|words| reason.contains(words)) {
            true => Ok(Some(reason)),
            false => Err(format!("it exited with: {reason}")),
        }
    }
}
