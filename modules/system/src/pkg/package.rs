//! A package that is looked at and not installed.

use saltern_contract::{Facts, Halt, Observed};
use saltern_transport::quote;

use super::inventory::Installed;
use super::manager::Manager;
use super::offers::{Assumed, Offered};
use crate::pkgrepo::Rewrite;
use crate::script::PRELUDE;

/// As the host's repositories would offer it after `pkgrepo.rewritten`.
pub struct Package<'a> {
    pub name: &'a str,
    pub pattern: &'a str,
    pub replacement: &'a str,
}

impl Package<'_> {
    fn offered(&self, manager: Manager, facts: &Facts) -> Observed<Offered> {
        let rewrite = Rewrite::new(self.pattern, self.replacement).map_err(Halt::refuse)?;
        Ok(Offered::of(manager, vec![self.name.into()])
            .assuming(Assumed::after(Some(&rewrite), facts)?))
    }

    pub fn versions(&self, facts: &Facts) -> Observed<Vec<String>> {
        let inventory = facts.host(&Installed)?;
        let offers = facts.host(&self.offered(inventory.manager, facts)?)?;
        Ok(offers.of(&inventory, self.name).versions)
    }

    /// A script that fetches a version, checks its signature and unpacks it in `$scratch/root`. It
    /// writes only in `$scratch`, which the caller makes and removes. `version` may be a glob.
    pub fn unpacking(&self, version: &str, facts: &Facts) -> Observed<String> {
        let manager = facts.host(&Installed)?.manager;
        let (offered, wanted) =
            (self.offered(manager, facts)?, quote(&manager.pin(self.name, version)));
        let (download, unpack) = match manager {
            Manager::Apt => (
                format!(
                    r#"cd "$scratch/files"; apt-get -qq -o APT::Sandbox::User=root download {wanted}"#
                ),
                r#"dpkg-deb --extract "$1" "$scratch/root""#,
            ),
            Manager::Dnf | Manager::Dnf5 => (
                format!(
                    r#"download --destdir="$scratch/files" --arch="$(uname -m)" --arch=noarch {wanted}"#
                ),
                r#"rpmkeys --checksig "$1" | grep -q 'signatures OK$' ||
    { echo 'the package is not signed by a key that rpm has' >&2; exit 1; }
rpm2archive - <"$1" | tar -xzf - -C "$scratch/root""#,
            ),
        };
        Ok(format!(
            "{PRELUDE}set -e\nmkdir \"$scratch/files\" \"$scratch/root\"\n{}\nset -- \"$scratch\"/files/*\n{unpack}\nrm \"$1\"",
            offered.with_private_index(&download)
        ))
    }
}
