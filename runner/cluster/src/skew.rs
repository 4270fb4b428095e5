//! Kubernetes' version skew policy, held against an upgrade.

use semver::Version;

/// One component on one Node.
#[derive(Clone, Debug)]
pub struct Running {
    pub node: String,
    pub version: Version,
}

pub struct Upgrade<'a> {
    pub target: &'a Version,
    pub api_servers: &'a [Running],
    pub kubelets: &'a [Running],
    /// The control-plane Nodes that the upgrade leaves out.
    pub left_out: &'a [String],
    /// Minors by which the target's kubeadm lets a kubelet lag.
    pub most_lag: u64,
}

impl Upgrade<'_> {
    /// Every reason why it would break the policy, each with the way out.
    pub fn objections(&self) -> Vec<String> {
        let servers = self.api_servers.iter().filter_map(|it| self.against_api_server(it));
        servers.chain(self.kubelets.iter().filter_map(|it| self.against_kubelet(it))).collect()
    }

    fn against_api_server(&self, Running { node, version }: &Running) -> Option<String> {
        let (target, subject) = (self.target, format!("the API server on {node} is at {version}"));
        if version > target {
            Some(format!("{subject}, so {target} would be a downgrade; choose a later version"))
        } else if target.minor - version.minor.min(target.minor) > 1 {
            let next = version.minor + 1;
            Some(format!("{subject}, and no minor may be skipped; upgrade to 1.{next} first"))
        } else if version.minor < target.minor && self.left_out.contains(node) {
            Some(format!(
                "{subject} and is left out of this run, and no kubelet may be newer than an API server; include that host, and pause with --until if needed"
            ))
        } else {
            None
        }
    }

    fn against_kubelet(&self, Running { node, version }: &Running) -> Option<String> {
        let (target, subject) = (self.target, format!("the kubelet on {node} is at {version}"));
        let most_lag = self.most_lag.min(if version.minor < 25 { 2 } else { 3 });
        if version.minor > target.minor {
            Some(format!("{subject}, which is newer than {target}; choose a later version"))
        } else if target.minor - version.minor > most_lag {
            Some(format!(
                "{subject}, and may be at most {most_lag} minor versions behind 1.{}; first upgrade to the \
                 version that the control plane has",
                target.minor
            ))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objections(target: &str, server: &str, kubelet: &str, left_out: &[String]) -> String {
        let on = |node: &str, version: &str| {
            [Running { node: node.into(), version: version.parse().unwrap() }]
        };
        let (api_servers, kubelets) = (&on("cp", server), &on("w", kubelet));
        let target = &target.parse().unwrap();
        Upgrade { target, api_servers, kubelets, left_out, most_lag: 3 }.objections().join("\n")
    }

    #[test]
    fn one_minor_up_with_kubelets_three_behind_is_the_limit() {
        assert_eq!(objections("1.34.0", "1.33.9", "1.31.0", &[]), "");
        assert!(objections("1.34.0", "1.33.9", "1.30.9", &[]).contains("kubelet on w"));
        assert!(objections("1.34.0", "1.32.9", "1.32.9", &[]).contains("upgrade to 1.33 first"));
        assert!(objections("1.34.0", "1.34.1", "1.33.0", &[]).contains("downgrade"));
    }

    #[test]
    fn an_api_server_may_be_left_out_of_a_patch_but_not_of_a_minor() {
        let left_out = ["cp".into()];
        assert_eq!(objections("1.34.3", "1.34.0", "1.34.0", &left_out), "");
        assert!(objections("1.34.3", "1.33.0", "1.33.0", &left_out).contains("is left out"));
    }
}
