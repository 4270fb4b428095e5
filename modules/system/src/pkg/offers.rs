//! What the repositories offer.
//!
//! A question must not write, so a fresh index is fetched into a temporary copy of the host's.

use std::collections::BTreeMap;
use std::fmt;

use saltern_contract::files::sha256;
use saltern_contract::{Args, Facts, Failure, Given, HostQuestion, Observed};
use saltern_transport::{Output, quote};

use super::inventory::Inventory;
use super::manager::{APT_REFRESH, Manager, Refresh};
use super::version::Scheme;
use crate::pkgrepo::{Renewed, Rewrite};
use crate::script::{PRELUDE, SCRATCH, answer, words};

const CHOSEN: &str = "@@ chosen";
/// What an simulated host is offered of a package that its test does not name.
const INVENTED_VERSION: &str = "1.0";

#[derive(Clone, Debug)]
pub struct Offered {
    manager: Manager,
    names: Vec<String>,
    repositories: String,
    refresh: Refresh,
    unavailable: Unavailable,
    assumed: Assumed,
}

/// What a repository that cannot be refreshed comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// What the package manager makes of it.
    AsUsual,
    /// A failure, as it is for calling something the latest.
    Fails,
    /// It offers what it did before.
    Stays,
    OffersNothing,
}

/// Repository files that are taken to have other lines than they have, and a key.
#[derive(Clone, Default)]
pub struct Assumed {
    files: Vec<(String, Vec<String>)>,
    pub renewed: Option<(String, String)>,
}

/// Messages show a question, and a repository's URL may hold a password.
impl fmt::Debug for Assumed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&sha256(self.copy_into_scratch().as_bytes()))
    }
}

impl Assumed {
    /// As `pkgrepo.rewritten` and `pkgrepo.key_renewed` would leave them.
    pub fn after(rewrite: Option<&Rewrite>, facts: &Facts) -> Observed<Self> {
        let Some(rewrite) = rewrite else { return Ok(Self::default()) };
        let mut sources = rewrite.sources(&facts.files())?;
        let renewed = Renewed::of(rewrite, &sources, facts)?.map(|it| (it.keyring, it.armored));
        if let Some((keyring, _)) = &renewed {
            for file in &mut sources {
                for line in file.lines.iter_mut().filter(|line| line.contains(keyring)) {
                    (*line, file.is_changed) = (line.replace(keyring, "@SCRATCH@/key.asc"), true);
                }
            }
        }
        let changed = sources.into_iter().filter(|file| file.is_changed);
        Ok(Self { files: changed.map(|file| (file.path, file.lines)).collect(), renewed })
    }

    fn copy_into_scratch(&self) -> String {
        let copy = r#"mkdir -m 700 "$scratch/etc"; cd "$scratch/etc"; mkdir -p apt/sources.list.d yum.repos.d
for file in /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/yum.repos.d/*; do
    [ ! -f "$file" ] || cat "$file" >"${file#/etc/}"
done
printf 'Dir::Etc::%s "%s/apt/%s";\n' SourceList "$PWD" sources.list SourceParts "$PWD" sources.list.d >apt.conf
export APT_CONFIG="$PWD/apt.conf"; set -- --setopt=reposdir="$PWD/yum.repos.d"; cd /
"#;
        let write = |(path, lines): &(String, Vec<String>)| {
            let placed = r#"sed "s|@SCRATCH@|$scratch|""#;
            format!("printf '%s\\n' {} | {placed} >\"$scratch\"{}\n", words(lines), quote(path))
        };
        let key = self.renewed.iter().map(|(_, key)| {
            format!("(umask 22; printf %s {} >\"$scratch/key.asc\")\n", quote(key))
        });
        let writes: String = self.files.iter().map(write).chain(key).collect();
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
        let skips = args.flag_if_declared("skip_unavailable");
        Self {
            unavailable: if skips { Unavailable::Stays } else { Unavailable::AsUsual },
            repositories: manager.repository_options(args),
            refresh,
            ..Self::of(manager, names)
        }
    }

    /// From a fresh index of every repository that answers, whatever dnf excludes.
    pub fn of(manager: Manager, names: Vec<String>) -> Self {
        Self {
            manager,
            names,
            repositories: words(manager.without_excludes()),
            refresh: Refresh::Always,
            unavailable: Unavailable::Stays,
            assumed: Assumed::default(),
        }
    }

    pub fn strict(self, strict: bool) -> Self {
        if strict { self.if_unavailable(Unavailable::Fails) } else { self }
    }

    pub fn if_unavailable(self, unavailable: Unavailable) -> Self {
        Self { unavailable, ..self }
    }

    pub fn assuming(self, assumed: Assumed) -> Self {
        Self { assumed, ..self }
    }

    /// Runs one of the manager's commands on a private index in `$scratch`. For apt, `command`
    /// starts with the program.
    pub fn with_private_index(&self, command: &str) -> String {
        let Self { manager, repositories, refresh, unavailable, .. } = self;
        let (assumed, keeps_old) =
            (self.assumed.copy_into_scratch(), *unavailable != Unavailable::OffersNothing);
        let (error_mode, skips) = match unavailable {
            Unavailable::AsUsual => ("persistent", ""),
            Unavailable::Fails => ("any", "'--setopt=*.skip_if_unavailable=False'"),
            Unavailable::Stays | Unavailable::OffersNothing => {
                ("", "'--setopt=*.skip_if_unavailable=True'")
            }
        };
        let (cache, plugins) = match manager {
            Manager::Apt => {
                let (due, index) = (refresh.is_due_for_apt(), include_str!("apt_private_index.sh"));
                return format!(
                    "{assumed}{APT_REFRESH}is_due() {{ {due}; }}\nerror_mode={error_mode} keeps_old={keeps_old}\n\
                     {index}{command} \"$@\" {repositories}"
                );
            }
            Manager::Dnf5 => ("libdnf5", ""),
            // This plugin writes to the host's own cache, wherever dnf is told to keep its.
            Manager::Dnf => ("dnf", "--disableplugin=generate_completion_cache"),
        };
        format!(
            "{assumed}! {keeps_old} || cp -a /var/cache/{cache}/. \"$scratch\" 2>/dev/null || :\n\
             reposdir=${{1-}}; private_dnf() {{ dnf -q -y ${{reposdir:+\"$reposdir\"}} {plugins} --setopt=cachedir=\"$scratch\" --setopt=system_cachedir=\"$scratch\" \
             --setopt=logdir=\"$scratch\" --setopt=persistdir=\"$scratch\" {repositories} {skips} \"$@\"; }}\nprivate_dnf {} {command}",
            refresh.dnf_option(),
        )
    }
}

impl HostQuestion for Offered {
    type Answer = Offers;

    fn name(&self) -> Option<String> {
        let Self { repositories, assumed, .. } = self;
        let index = if self.refresh == Refresh::Never { "as it is" } else { "refreshed" };
        let unavailable = match self.unavailable {
            Unavailable::AsUsual => "usual",
            Unavailable::Fails => "strict",
            Unavailable::Stays => "lenient",
            Unavailable::OffersNothing => "fresh",
        };
        let setting =
            sha256(format!("{repositories} {:?} {:?}", assumed.files, assumed.renewed).as_bytes());
        Some(format!("offers {}, index {index}, {unavailable} {setting:.8}", self.names.join(" ")))
    }

    fn given(&self, given: &Given, before: Option<&Self::Answer>) -> Option<Self::Answer> {
        let mut offers = before.map(|it| it.0.clone()).unwrap_or_default();
        for name in &self.names {
            let usual = given.is_whole().then(|| vec![INVENTED_VERSION.into()]);
            if let Some(versions) = given.repository.get(name).cloned().or(usual) {
                offers
                    .insert(name.clone(), Offer { candidate: versions.first().cloned(), versions });
            }
        }
        (before.is_some() || offers.len() == self.names.len()).then_some(Offers(offers))
    }

    fn script(&self) -> String {
        let list = match self.manager {
            Manager::Apt => "apt-cache policy",
            _ => r"repoquery --qf '%{name}.%{arch} %{epoch}:%{version}-%{release}\n'",
        };
        let names = words(&self.names);
        let mut script = self.with_private_index(&format!("{list} {names}"));
        // Only `list` goes by the repositories' priorities.
        if self.manager != Manager::Apt {
            script += &format!("\necho '{CHOSEN}'; private_dnf -C list {names} 2>/dev/null || :");
        }
        format!("{PRELUDE}{SCRATCH}\n{script}")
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
    let (text, chosen) = text.split_once(CHOSEN).unwrap_or((text, ""));
    // It breaks a long line, but each name is followed by its version.
    let chosen: Vec<_> = chosen.split_whitespace().collect();
    for (name, version) in text.lines().filter_map(|line| line.split_once(' ')) {
        let version = version.strip_prefix("0:").unwrap_or(version);
        offers.entry(name.into()).or_default().versions.push(version.into());
    }
    for (name, offer) in &mut offers {
        offer.versions.sort_by(|left, right| Scheme::Rpm.compare(right, left));
        let listed = chosen.iter().zip(chosen.iter().skip(1)).filter(|(it, _)| *it == name);
        let best = listed
            .map(|(_, version)| version.to_string())
            .max_by(|one, other| Scheme::Rpm.compare(one, other));
        offer.candidate = best.or(offer.versions.first().cloned());
    }
    offers
}
