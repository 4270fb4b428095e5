//! Room for what an upgrade adds to a host.

use std::collections::BTreeMap;

use saltern_contract::{
    Args, Facts, Failure, Findings, HostQuestion, Kind, Observed, Scope, Signature, StateSpec,
};
use saltern_transport::{Output, quote};

use crate::check;
use crate::kubeadm::installation::Inspect;

/// Where kubeadm copies etcd's data before it upgrades a member.
const BACKUPS: &str = "/etc/kubernetes/tmp";

pub fn disk_free() -> StateSpec {
    let signature = Signature::new(
        "Checks that there is enough disk space for new binaries and images, and for kubeadm's copy of etcd's data.",
    )
    .required("programs", Kind::Int, "MiB needed on the file system that has the kubelet binary.")
    .required("images", Kind::Int, "MiB needed in the container runtime's image store.");
    check::spec(signature, Scope::Host, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let host = facts.host(&Inspect)?;
    let room = facts.host(&Room {
        kubelet: host.needed_path("kubelet")?.into(),
        etcd_data: host.flag("etcd", "data-dir").map(String::from),
    })?;
    let needs = [
        ("programs", args.int("programs").unwrap_or(0)),
        ("images", args.int("images").unwrap_or(0)),
        ("a copy of etcd's data", room.etcd_data),
    ];
    let mut by_mount = BTreeMap::<_, (i128, Vec<_>)>::new();
    for ((purpose, need), place) in needs.into_iter().zip(&room.places).filter(|(it, _)| it.1 > 0) {
        let (total, purposes) = by_mount.entry(place).or_default();
        *total = total.saturating_add(need);
        purposes.push(purpose);
    }
    let short = by_mount.iter().filter(|((_, free), (need, _))| free < need);
    Ok(Findings::fine("there is enough disk space").problems(short.map(
        |((mount, free), (need, purposes))| {
            format!(
                "{mount} has {free} MiB free, and needs {need} for {}; free up disk space",
                purposes.join(" and ")
            )
        },
    )))
}

#[derive(Clone, Debug)]
struct Room {
    kubelet: String,
    etcd_data: Option<String>,
}

/// In MiB.
struct Free {
    etcd_data: i128,
    /// The mount point and its free space, for the programs, the images and the backups.
    places: Vec<(String, i128)>,
}

impl HostQuestion for Room {
    type Answer = Free;

    fn name(&self) -> Option<String> {
        Some(format!("free space {} {}", self.kubelet, self.etcd_data.as_deref().unwrap_or("-")))
    }

    fn script(&self) -> String {
        let used = self
            .etcd_data
            .as_deref()
            .map_or("echo 0".into(), |it| format!("du -skH {}", quote(it)));
        format!(
            r#"{used}
store=$(sed -n "s/^root *= *[\"']\(.*\)[\"'].*/\1/p" /etc/containerd/config.toml 2>/dev/null)
[ -d /var/lib/containerd ] || store=${{store:-/var/lib/containers}}
for place in {} "${{store:-/var/lib/containerd}}" {BACKUPS}; do
    while [ -n "$place" ] && [ ! -e "$place" ]; do place=${{place%/*}}; done
    df -Pk "${{place:-/}}" | tail -n 1
done"#,
            quote(&self.kubelet)
        )
    }

    fn parse(&self, output: Output) -> Result<Free, Failure> {
        let text = output.text();
        let mut lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mebibytes = |word: &&str| Some(i128::from(word.parse::<u64>().ok()? / 1024));
        let etcd_data = lines.next().and_then(|words| mebibytes(words.first()?));
        let places: Option<Vec<_>> = lines
            .map(|words| Some((words.get(5..)?.join(" "), mebibytes(words.get(3)?)?)))
            .collect();
        let both = etcd_data.zip(places.filter(|places| places.len() == 3));
        let free = both.map(|(etcd_data, places)| Free { etcd_data, places });
        free.ok_or_else(|| Failure::of_command("measure the disks", &output))
    }
}
