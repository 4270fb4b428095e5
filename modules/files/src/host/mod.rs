//! The hosts file: `host.*` states and `hosts.*` functions.

mod address;
mod arguments;
mod desired;
mod file;
mod functions;
mod line;
mod state;

use saltern_contract::{Kind, Module, Signature, StateSpec};

use arguments::with_file;
use desired::DesiredEntries;
pub use file::HostsFile;
use state::editing;

pub fn modules() -> [Module; 2] {
    let states = Module::built_in("host", "Names and addresses in the hosts file.")
        .state("managed", managed())
        .state("present", present())
        .state("absent", absent())
        .state("only", only());
    [states, functions::module()]
}

fn managed() -> StateSpec {
    let signature = Signature::new("One marked block of the hosts file holds exactly `entries`.")
        .required("name", Kind::Path, "The hosts file.")
        .required(
            "entries",
            Kind::Map,
            "A map of addresses to lists of names. An empty map removes the block.",
        )
        .with(arguments::backup_dir());
    let desired = |args: &_| Ok(DesiredEntries::Block(arguments::entries(args)?));
    StateSpec::new(signature, editing("name", desired))
}

fn present() -> StateSpec {
    let signature = Signature::new("The hosts file maps a name to these addresses.")
        .required("ip", Kind::list_of(Kind::Text), "One address or several, IPv4 or IPv6.")
        .optional("comment", Kind::Text, "A comment for the end of the line.")
        .flag("clean", false, "Remove the name from other addresses of the same family (IPv4 or IPv6) as one in `ip`.");
    let desired = |args: &_| {
        Ok(DesiredEntries::Present {
            name: arguments::name(args, "name")?,
            addresses: arguments::addresses(args, "ip")?,
            comment: arguments::comment(args)?,
            clean: args.flag("clean"),
        })
    };
    StateSpec::new(with_file(signature), editing("path", desired))
}

fn absent() -> StateSpec {
    let signature = Signature::new("The hosts file does not map a name to these addresses.")
        .required("ip", Kind::list_of(Kind::Text), "One address or several, IPv4 or IPv6.");
    let desired = |args: &_| DesiredEntries::absent(args, "name");
    StateSpec::new(with_file(signature), editing("path", desired))
}

fn only() -> StateSpec {
    let signature = Signature::new("An address has exactly these names, in this order.")
        .required("name", Kind::Text, "The address; the id, by default.")
        .required(
            "hostnames",
            Kind::list_of(Kind::Text),
            "The names. An empty list removes the address.",
        );
    let desired = |args: &_| DesiredEntries::only(args, "name", "hostnames");
    StateSpec::new(with_file(signature), editing("path", desired))
}
