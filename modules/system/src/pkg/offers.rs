//! What the repositories offer.
//!
//! A question must not write, so a fresh index is fetched into a temporary copy of the host's.

use std::collections::BTreeMap;
use std::fmt;

use saltern_contract::files::sha256;
use saltern_contract::{Args, Failure, HostQuestion};
use saltern_transport::{Output, quote};

use super::inventory::Inventory;
use super::manager::{APT_REFRESH, Manager, Refresh};
use super::version::Scheme;
use crate::script::{PRELUDE, answer, words};

const SCRATCH: &str =
    r#"set -e; scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; trap 'exit 143' HUP TERM"#;

#[derive(Clone, Debug)]
pub struct Offered {
    manager: Manager,
    names: Vec<String>,
    repositories: String,
    refresh: Refresh,
    /// Whether one unreachable repository is a failure, as it is for calling something the latest.
    strict: bool,
    assumed: Assumed,
}

/// Repository files that are taken to have other lines than they have.
#[derive(Clone, Default)]
struct Assumed(Vec<(String, Vec<String>)>);

/// Messages show a question, and a repository's URL may hold a password.
impl fmt::Debug for Assumed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&sha256(self.copy_into_scratch().as_bytes()))
    }
}

impl Assumed {
    fn copy_into_scratch(&self) -> String {
        let copy = r#"mkdir -m 700 "$scratch/etc"; cd "$scratch/etc"; mkdir -p apt/sources.list.d yum.repos.d
for file in /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/yum.repos.d/*; do
    [ ! -f "$file" ] || cat "$file" >"${file#/etc/}"
done
printf 'Dir::Etc::%s "%s/apt/%s";\n' SourceList "$PWD" sources.list SourceParts "$PWD" sources.list.d >apt.conf
export APT_CONFIG="$PWD/apt.conf"; set -- --setopt=reposdir="$PWD/yum.repos.d"; cd /
"#;
        let write = |(path, lines): &(String, Vec<String>)| {
            format!("printf '%s\\n' {} >\"$scratch\"{}\n", words(lines), quote(path))
        };
        let writes: String = self.0.iter().map(write).collect();
        if writes.is_empty() { "set --\n".into() } else { format!("{copy}{writes}") }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// The newest first.
    pub versions: Vec<String>,
    /// What the manager would choose by itself.
    pub candidate: Option<String>,
}

/// By the names that the manager prints.
pub struct Offers(BTreeMap<String, Offer>);

impl Offers {
    pub fn of(&self, inventory: &Inventory, name: &str) -> Offer {
        let found = self.0.iter().find(|(listed, _)| inventory.key(listed) == inventory.key(name));
        found.map(|(_, offer)| offer.clone()).unwrap_or_default()
    }

    /// The candidate, if it is newer than all that is installed.
    pub fn upgrade(&self, inventory: &Inventory, name: &str) -> Option<String> {
        let (scheme, installed) = (inventory.manager.scheme(), inventory.versions_of(name));
        let is_newer = |new: &String| installed.iter().all(|old| scheme.compare(new, old).is_gt());
        self.of(inventory, name).candidate.filter(is_newer)
    }
}

impl Offered {
    pub fn new(manager: Manager, args: &Args, names: Vec<String>, refresh: Refresh) -> Self {
        Self {
            manager,
            names,
            repositories: manager.repository_options(args),
            refresh,
            strict: false,
            assumed: Assumed::default(),
        }
    }

    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    pub fn assuming(self, files: Vec<(String, Vec<String>)>) -> Self {
        Self { assumed: Assumed(files), ..self }
    }

    fn apt_script(&self) -> String {
        format!(
            "{APT_REFRESH}is_due() {{ {}; }}\nerror_mode={}\n{}apt-cache \"$@\" {} policy {}",
            self.refresh.is_due_for_apt(),
            if self.strict { "any" } else { "persistent" },
            include_str!("apt_private_index.sh"),
            self.repositories,
            words(&self.names),
        )
    }

    fn dnf_script(&self) -> String {
        // This plugin writes to the host's own cache, wherever dnf is told to keep its.
        let (cache, plugins) = match self.manager {
            Manager::Dnf5 => ("libdnf5", ""),
            _ => ("dnf", "--disableplugin=generate_completion_cache"),
        };
        let strict = if self.strict { "'--setopt=*.skip_if_unavailable=False'" } else { "" };
        format!(
            "cp -a /var/cache/{cache}/. \"$scratch\" 2>/dev/null || :\n\
             dnf -q -y \"$@\" {plugins} --setopt=cachedir=\"$scratch\" --setopt=system_cachedir=\"$scratch\" \
             --setopt=logdir=\"$scratch\" --setopt=persistdir=\"$scratch\" {} {} {strict} repoquery \
             --qf '%{{name}}.%{{arch}} %{{epoch}}:%{{version}}-%{{release}}\\n' {}",
            self.refresh.dnf_option(),
            self.repositories,
            words(&self.names),
        )
    }
}

impl HostQuestion for Offered {
    type Answer = Offers;

    fn script(&self) -> String {
        let script =
            if self.manager == Manager::Apt { self.apt_script() } else { self.dnf_script() };
        format!("{PRELUDE}{SCRATCH}\n{}{script}", self.assumed.copy_into_scratch())
    }

    fn parse(&self, output: Output) -> Result<Offers, Failure> {
        let text = answer("read the package index", &output)?;
        Ok(Offers(if self.manager == Manager::Apt {
            read_policy(&text)
        } else {
            read_repoquery(&text)
        }))
    }
}

/// The output of `apt-cache policy`. A version that only dpkg's own list names cannot be fetched.
fn read_policy(text: &str) -> BTreeMap<String, Offer> {
    let mut offers: Vec<(String, Offer)> = Vec::new();
    let mut version = None;
    for line in text.lines() {
        let words: Vec<_> = line.split_whitespace().filter(|word| *word != "***").collect();
        let is_source = line.starts_with("       ");
        match (&words[..], offers.last_mut()) {
            ([name], _) if !line.starts_with(' ') => {
                offers.push((name.trim_end_matches(':').into(), Offer::default()));
            }
            (["Candidate:", "(none)"], _) => {}
            (["Candidate:", candidate], Some((_, offer))) => {
                offer.candidate = Some((*candidate).into())
            }
            ([_, _, _, ..], Some((_, offer))) if is_source => offer.versions.extend(version.take()),
            ([listed, ..], _) if !is_source => version = Some((*listed).to_owned()),
            _ => {}
        }
    }
    offers.into_iter().collect()
}

fn read_repoquery(text: &str) -> BTreeMap<String, Offer> {
    let mut offers: BTreeMap<String, Offer> = BTreeMap::new();
    for (name, version) in text.lines().filter_map(|line| line.split_once(' ')) {
        let version = version.strip_prefix("0:").unwrap_or(version);
        offers.entry(name.into()).or_default().versions.push(version.into());
    }
    for offer in offers.values_mut() {
        offer.versions.sort_by(|left, right| Scheme::Rpm.compare(right, left));
        offer.candidate = offer.versions.first().cloned();
    }
    offers
}
