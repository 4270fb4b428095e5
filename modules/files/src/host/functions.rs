//! `hosts.*`, for templates and `saltern exec`.

use saltern_contract::{Args, FunctionSpec, Kind, Module, Signature};
use saltern_model::{Map, Value};

use super::address::Address;
use super::arguments::{self, with_file, with_path};
use super::desired::DesiredEntries;
use super::file::HostsFile;
use super::state::editing;

pub fn module() -> Module {
    let of_address = |about| Signature::new(about).required("ip", Kind::Text, "The address.");
    let of_name = |about| of_address(about).required("alias", Kind::Text, "The name.");
    let of_names = |about| {
        of_address(about).required("alias", Kind::list_of(Kind::Text), "One name or several.")
    };
    let by_name = Signature::new("A name's first address, or an empty text.");
    let change =
        |signature, desired| FunctionSpec::change(with_file(signature), editing("path", desired));
    Module::built_in("hosts", "Reads and edits the hosts file.")
        .function("list_hosts", lookup(Signature::new("Each address's aliases and comment."), list))
        .function("get_ip", lookup(by_name.required("host", Kind::Text, "The name."), get_ip))
        .function("get_alias", lookup(of_address("All of an address's names."), get_alias))
        .function("has_pair", lookup(of_names("Whether an address has all these names."), has_pair))
        .function(
            "add_host",
            change(of_name("Gives an address one more name."), |args| {
                Ok(DesiredEntries::Present {
                    name: arguments::name(args, "alias")?,
                    addresses: arguments::addresses(args, "ip")?,
                    comment: None,
                    clean: false,
                })
            }),
        )
        .function(
            "rm_host",
            change(of_name("Takes a name off an address."), |args| {
                DesiredEntries::absent(args, "alias")
            }),
        )
        .function(
            "set_host",
            change(of_names("Replaces an address's names.").unsupported(&["comment"]), |args| {
                DesiredEntries::only(args, "ip", "alias")
            }),
        )
}

fn lookup(signature: Signature, answer: fn(&HostsFile, &Args) -> Value) -> FunctionSpec {
    FunctionSpec::lookup(with_path(signature), move |args, facts| {
        Ok(answer(&HostsFile::read(facts, args.required_text("path"))?, args))
    })
}

/// In Salt's shape, where a line that is only a comment stands under `comment-N`.
fn list(file: &HostsFile, _: &Args) -> Value {
    let (mut listed, mut comments) = (Map::default(), 0..);
    for line in &file.lines {
        let text = line.text();
        if let Some(address) = &line.address {
            let entry = listed.entry(address.to_string().into()).or_default();
            entry.merge(Value::map([("aliases", Value::list(file.names_of(address)))]));
            if let Some(comment) = line.comment().filter(|comment| !comment.is_empty()) {
                entry.merge(Value::map([("comment", comment)]));
            }
        } else if text.trim().starts_with('#') {
            let key = format!("comment-{}", comments.next().unwrap_or(0));
            listed.insert(key.into(), Value::list([text.trim()]));
        }
    }
    listed.into()
}

fn get_ip(file: &HostsFile, args: &Args) -> Value {
    let first = file.addresses_of(args.required_text("host")).next();
    first.map(Address::to_string).unwrap_or_default().into()
}

fn get_alias(file: &HostsFile, args: &Args) -> Value {
    let address = Address::parse(args.required_text("ip"));
    Value::list(address.iter().flat_map(|address| file.names_of(address)))
}

fn has_pair(file: &HostsFile, args: &Args) -> Value {
    let has_all = |address| args.texts("alias").iter().all(|name| file.has_pair(&address, name));
    Address::parse(args.required_text("ip")).is_some_and(has_all).into()
}
