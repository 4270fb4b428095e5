//! `dig.A` and `dig.AAAA`: a name's addresses, as the host's DNS gives them.

use std::net::IpAddr;

use saltern_contract::{FunctionSpec, Halt, Kind, Module, Signature};
use saltern_transport::quote;

use super::{Family, texts};
use crate::common::check_words;
use crate::script::Printed;

pub fn module() -> Module {
    Module::built_in("dig", "Names in DNS, looked up by the host with `dig`.")
        .function("A", addresses("A", Family::V4, "A name's IPv4 addresses."))
        .function("AAAA", addresses("AAAA", Family::V6, "A name's IPv6 addresses."))
}

fn addresses(record: &'static str, family: Family, about: &str) -> FunctionSpec {
    let signature = Signature::new(about).required("host", Kind::Text, "The name.").optional(
        "nameserver",
        Kind::Text,
        "The server to ask; the host's own by default.",
    );
    FunctionSpec::lookup(signature, move |args, facts| {
        check_words(args, &["host", "nameserver"]).map_err(|error| Halt::refuse(error.message))?;
        let name = args.required_text("host");
        let server = args.text("nameserver").map(|server| quote(&format!("@{server}")));
        let script =
            format!("dig +short -q {} -t {record} {}", quote(name), server.unwrap_or_default());
        // An empty answer in place of a failure would erase the name from the files made of it.
        let answer = Option::clone(&*facts.host(&Printed::new(script.clone(), script))?)
            .ok_or_else(|| {
                Halt::refuse(format!(
                    "dig failed for {name}; install it on the host, or check its DNS"
                ))
            })?;
        let found = answer.lines().filter_map(|line| line.parse::<IpAddr>().ok());
        Ok(texts(found.filter(|address| family.holds(address))))
    })
}
