//! The commands of each package manager.

use saltern_contract::Args;
use saltern_model::Value;

use super::version::Scheme;
use crate::script::words;

/// Shell functions that refresh apt's index.
pub const APT_REFRESH: &str = concat!(include_str!("locks.sh"), include_str!("apt_refresh.sh"));

/// The shell function `patiently`, which every command that takes a lock goes through.
pub const LOCKS: &str = include_str!("locks.sh");

const NEVER_ASKS: &str =
    "DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none UCF_FORCE_CONFFOLD=1";

pub const DNF: &str = "patiently dnf -y";

fn apt_get() -> String {
    format!("patiently env {NEVER_ASKS} apt-get -q -y")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Apt,
    Dnf,
    Dnf5,
}

/// When the package index is fetched again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refresh {
    Never,
    OncePerRun,
    OlderThan(u64),
    Always,
}

impl Refresh {
    pub fn of(args: &Args) -> Self {
        match (args.get("refresh").map(Value::is_truthy), args.seconds("cache_valid_time")) {
            (Some(false), _) => Self::Never,
            (_, Some(age)) => Self::OlderThan(age.as_secs()),
            (Some(true), None) => Self::Always,
            (None, None) => Self::OncePerRun,
        }
    }

    /// A shell condition, with [`APT_REFRESH`].
    pub fn is_due_for_apt(self) -> String {
        match self {
            Self::Never => "false".into(),
            Self::OncePerRun => "index_predates_this_run".into(),
            Self::OlderThan(seconds) => format!("index_is_older_than {seconds}"),
            Self::Always => "true".into(),
        }
    }

    pub fn dnf_option(self) -> String {
        match self {
            Self::Never => "'--setopt=*.metadata_expire=-1'".into(),
            Self::OlderThan(seconds) => format!("'--setopt=*.metadata_expire={seconds}'"),
            Self::OncePerRun | Self::Always => "--refresh".into(),
        }
    }
}

impl Manager {
    pub fn scheme(self) -> Scheme {
        if self == Self::Apt { Scheme::Deb } else { Scheme::Rpm }
    }

    /// How a command line names one version of a package.
    pub fn pin(self, name: &str, version: &str) -> String {
        match (self, name.strip_suffix(".i686")) {
            (Self::Apt, _) => format!("{name}={version}"),
            (_, Some(plain)) => format!("{plain}-{version}.i686"),
            (_, None) => format!("{name}-{version}"),
        }
    }

    /// The options that choose repositories, quoted.
    pub fn repository_options(self, args: &Args) -> String {
        let each = |key, option: &str| -> Vec<String> {
            args.texts(key).iter().map(|value| format!("{option}{value}")).collect()
        };
        if self == Self::Apt {
            return words(each("fromrepo", "--target-release="));
        }
        let choice = match args.get("fromrepo") {
            Some(_) => each("fromrepo", "--repo="),
            None => [each("disablerepo", "--disablerepo="), each("enablerepo", "--enablerepo=")]
                .concat(),
        };
        let excludes = match (self, args.text("disableexcludes")) {
            (_, Some("all")) => Vec::from_iter(self.without_excludes().map(String::from)),
            (Self::Dnf5, _) => each("disableexcludes", "--setopt=disable_excludes="),
            _ => each("disableexcludes", "--disableexcludes="),
        };
        words([choice, excludes, each("setopt", "--setopt=")].concat())
    }

    pub fn without_excludes(self) -> Option<&'static str> {
        match self {
            Self::Apt => None,
            Self::Dnf => Some("--disableexcludes=all"),
            Self::Dnf5 => Some("--setopt=disable_excludes=*"),
        }
    }

    /// `rest` is quoted: further options, then the packages.
    pub fn install(self, args: &Args, rest: &str) -> String {
        let verb = match self {
            Self::Apt if args.flag_if_declared("reinstall") => {
                "install --allow-downgrades --reinstall"
            }
            Self::Apt => "install --allow-downgrades",
            Self::Dnf | Self::Dnf5 => "install",
        };
        self.fetching(args, &format!("{verb} {rest}"))
    }

    /// A command that uses the repositories, after any refresh that is due.
    pub fn fetching(self, args: &Args, command: &str) -> String {
        let (refresh, repositories) = (Refresh::of(args), self.repository_options(args));
        let lean = args.get("install_recommends").is_some_and(|wanted| !wanted.is_truthy());
        let skips = args.flag_if_declared("skip_unavailable");
        let chosen = |options: &[(bool, &str)]| {
            words(options.iter().filter(|(on, _)| *on).map(|(_, option)| option))
        };
        if self != Self::Apt {
            let options = chosen(&[
                (args.flag("skip_verify"), "--nogpgcheck"),
                (skips, "--setopt=*.skip_if_unavailable=True"),
                (lean, "--setopt=install_weak_deps=False"),
            ]);
            return format!(
                "{LOCKS}{DNF} {} {repositories} {options} {command}",
                refresh.dnf_option()
            );
        }
        let replace = args.flag("force_conf_new");
        let options = chosen(&[
            (args.flag("skip_verify"), "--allow-unauthenticated"),
            (lean, "--no-install-recommends"),
            (replace, "-oDPkg::Options::=--force-confnew"),
            (!replace, "-oDPkg::Options::=--force-confdef"),
            (!replace, "-oDPkg::Options::=--force-confold"),
        ]);
        let due = refresh.is_due_for_apt();
        format!(
            "{APT_REFRESH}if {due}; then refresh_index || {skips}; fi\n{} {repositories} {options} {command}",
            apt_get()
        )
    }

    pub fn remove(self, purge: bool, packages: &[String]) -> String {
        match self {
            Self::Apt if purge => format!("{} purge {}", apt_get(), words(packages)),
            Self::Apt => format!("{} remove {}", apt_get(), words(packages)),
            Self::Dnf | Self::Dnf5 => format!("{DNF} remove {}", words(packages)),
        }
    }

    pub fn set_hold(self, held: bool, names: &[String]) -> String {
        let command = match (self, held) {
            _ if names.is_empty() => return ":".into(),
            (Self::Apt, true) => "apt-mark hold",
            (Self::Apt, false) => "apt-mark unhold",
            (_, true) => "dnf -y --disablerepo='*' versionlock add",
            (_, false) => "dnf -y --disablerepo='*' versionlock delete",
        };
        format!("patiently {command} {}", words(names))
    }

    /// Finishes a transaction that was cut short, without removing any package.
    pub fn repair(self) -> String {
        let keep = "--force-confdef --force-confold";
        match self {
            Self::Apt => format!(
                "patiently env {NEVER_ASKS} dpkg {keep} --configure -a || \
                 {} -oDPkg::Options::=--force-confold --no-remove --fix-broken install",
                apt_get()
            ),
            Self::Dnf | Self::Dnf5 => format!("{DNF} remove --duplicates"),
        }
    }

    /// Lifts the holds for the length of `script`, and puts them back however that ends.
    pub fn with_holds_lifted(self, names: &[String], script: &str) -> String {
        format!(
            "restore_holds() {{ {} || exit; }}\ntrap restore_holds EXIT\n\
             trap 'exit 143' HUP INT PIPE TERM\n{}\n{script}",
            self.set_hold(true, names) + " >/dev/null",
            self.set_hold(false, names),
        )
    }
}
