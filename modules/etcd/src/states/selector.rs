//! Which member a state means.

use std::fmt;

use saltern_contract::{Args, Halt, Kind, Observed, Signature};
use saltern_model::Diagnostic;

use crate::identity::Resolver;
use crate::member::{Id, Member};
use crate::status::ClusterStatus;
use crate::url::Url;

pub enum Selector {
    Peer(Url),
    /// As it was written.
    Id(String),
    Name(String),
}

impl Selector {
    pub fn declare(signature: Signature) -> Signature {
        signature
            .optional("peer_url", Kind::Text, "The member, by a peer URL or an alias of it.")
            .optional("member_id", Kind::Text, "The member, by its id in hex or decimal.")
            .optional("member_name", Kind::Text, "The member, by its name, once it has started.")
    }

    pub fn from_args(args: &Args) -> Result<Option<Self>, Diagnostic> {
        let keys = ["peer_url", "member_id", "member_name"];
        let mut given = keys.into_iter().filter_map(|key| Some((key, args.text(key)?)));
        let Some((key, text)) = given.next() else { return Ok(None) };
        if let Some((other, _)) = given.next() {
            let message = format!("both `{key}` and `{other}` select the member");
            return Err(args.invalid(other, message).hint("keep one of them"));
        }
        let hint = "`saltern exec etcd.members` lists the members";
        Ok(Some(match key {
            "peer_url" => Self::Peer(Url::from_argument(args, key, text)?),
            "member_id" if Id::readings(text).is_empty() => {
                return Err(args.invalid(key, format!("{text:?} is not a member id")).hint(hint));
            }
            "member_id" => Self::Id(text.to_owned()),
            _ if text.is_empty() => {
                return Err(args.invalid(key, "`member_name` is empty").hint(hint));
            }
            _ => Self::Name(text.to_owned()),
        }))
    }

    pub fn find<'s>(
        &self,
        resolver: &Resolver,
        status: &'s ClusterStatus,
    ) -> Observed<Option<&'s Member>> {
        let members = status.members.iter();
        at_most_one(match self {
            Self::Peer(url) => resolver.members_like(status, url)?,
            Self::Id(text) => {
                members.filter(|each| Id::readings(text).contains(&each.id)).collect()
            }
            Self::Name(name) => members.filter(|each| each.name == *name).collect(),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Peer(url) => write!(out, "the peer URL {url}"),
            Self::Id(text) => match Id::readings(text).as_slice() {
                [id] => write!(out, "the id {id}"),
                _ => write!(out, "the id {text}"),
            },
            Self::Name(name) => write!(out, "the name {name}"),
        }
    }
}

pub fn at_most_one(found: Vec<&Member>) -> Observed<Option<&Member>> {
    match found.as_slice() {
        [first, second, ..] => Err(Halt::refuse(format!(
            "both {first} and {second} match; select one by its exact `peer_url`"
        ))),
        _ => Ok(found.first().copied()),
    }
}

pub fn own_member_missing(resolver: &Resolver, status: &ClusterStatus) -> Halt {
    Halt::refuse(format!(
        "this host is not an etcd member: no peer URL names {}\nthe members are {}\n\
         add it with etcd.member_present, or its alias with host.present",
        resolver.describe_host(),
        status.roll_call()
    ))
}
