//! Salt's ways of naming hosts.

mod compound;
mod data;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use fancy_regex::Regex;
use ipnet::IpNet;
use saltern_model::{Code, Diagnostic, Value, did_you_mean, glob_matches};

use data::{Comparison, DataPattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Compound,
    Glob,
    Pcre,
    List,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Nodegroup,
}

impl TargetKind {
    const NAMES: [(&str, Self); 11] = [
        ("compound", Self::Compound),
        ("glob", Self::Glob),
        ("pcre", Self::Pcre),
        ("list", Self::List),
        ("grain", Self::Grain),
        ("grain_pcre", Self::GrainPcre),
        ("pillar", Self::Pillar),
        ("pillar_pcre", Self::PillarPcre),
        ("pillar_exact", Self::PillarExact),
        ("ipcidr", Self::Ipcidr),
        ("nodegroup", Self::Nodegroup),
    ];

    /// From a `match:` line or a `tgt_type`.
    pub fn named(name: &str) -> Result<Self, Diagnostic> {
        let found = Self::NAMES.iter().find(|(known, _)| *known == name);
        found.map(|(_, kind)| *kind).ok_or_else(|| {
            let names = Self::NAMES.map(|(known, _)| known);
            let hint = did_you_mean(name, names)
                .unwrap_or_else(|| format!("use one of {}", names.join(", ")));
            Diagnostic::error(Code::UnknownMatcher, format!("no matcher is named `{name}`"))
                .hint(hint)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Target(Test);

#[derive(Clone, Debug)]
enum Test {
    Glob(String),
    Regex(Box<Regex>),
    List(std::collections::HashSet<String>),
    Grain(DataPattern),
    Pillar(DataPattern),
    Network(IpNet),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// What is wrong with a target, and the next step.
struct Fault(String, String);

impl Fault {
    fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(problem.into(), hint.into())
    }
}

impl Target {
    /// `nodegroups` is the map from the configuration, or null.
    pub fn parse(text: &str, kind: TargetKind, nodegroups: &Value) -> Result<Self, Diagnostic> {
        let test = match kind {
            TargetKind::Compound => compound::parse(text, nodegroups),
            TargetKind::Nodegroup => compound::parse(&format!("N@{text}"), nodegroups),
            simple => Test::simple(text, simple, ':'),
        };
        test.map(Self).map_err(|Fault(problem, hint)| {
            Diagnostic::error(Code::BadTarget, format!("in the target `{text}`, {problem}"))
                .hint(hint)
        })
    }

    /// `None` when the answer depends on grains or pillar that were not given, so that the
    /// caller contacts only the hosts that it must.
    pub fn matches(
        &self,
        id: &str,
        grains: Option<&Value>,
        pillar: Option<&Value>,
    ) -> Option<bool> {
        self.0.matches(id, grains, pillar)
    }
}

impl Test {
    fn simple(text: &str, kind: TargetKind, delimiter: char) -> Result<Self, Fault> {
        let data = |comparison| DataPattern::new(text, delimiter, comparison);
        Ok(match kind {
            TargetKind::Pcre => Self::Regex(Box::new(anchored(text, "")?)),
            TargetKind::List => Self::List(text.split(',').map(|id| id.trim().into()).collect()),
            TargetKind::Grain => Self::Grain(data(Comparison::Glob)?),
            TargetKind::GrainPcre => Self::Grain(data(Comparison::Regex)?),
            TargetKind::Pillar => Self::Pillar(data(Comparison::Glob)?),
            TargetKind::PillarPcre => Self::Pillar(data(Comparison::Regex)?),
            TargetKind::PillarExact => Self::Pillar(data(Comparison::Exact)?),
            TargetKind::Ipcidr => Self::Network(network(text)?),
            TargetKind::Glob | TargetKind::Compound | TargetKind::Nodegroup => {
                Self::Glob(text.into())
            }
        })
    }

    fn matches(&self, id: &str, grains: Option<&Value>, pillar: Option<&Value>) -> Option<bool> {
        // One answer equal to `decisive` settles it, however many others are unknown.
        let combine = |tests: &[Self], decisive: bool| {
            let mut outcome = Some(!decisive);
            for test in tests {
                match test.matches(id, grains, pillar) {
                    Some(answer) if answer == decisive => return Some(decisive),
                    Some(_) => {}
                    None => outcome = None,
                }
            }
            outcome
        };
        match self {
            Self::Glob(pattern) => Some(glob_matches(pattern, id)),
            Self::Regex(regex) => regex.is_match(id).ok(),
            Self::List(ids) => Some(ids.contains(id)),
            Self::Grain(pattern) => grains.map(|grains| pattern.matches(grains)),
            Self::Pillar(pattern) => pillar.map(|pillar| pattern.matches(pillar)),
            Self::Network(network) => grains.map(|grains| has_address_in(network, grains)),
            Self::Not(test) => test.matches(id, grains, pillar).map(|answer| !answer),
            Self::All(tests) => combine(tests, false),
            Self::Any(tests) => combine(tests, true),
        }
    }
}

/// Matches at the start only, as Python's `re.match` does.
fn anchored(pattern: &str, flags: &str) -> Result<Regex, Fault> {
    let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?{flags}:{pattern})")));
    regex.map_err(|error| {
        let problem = format!("`{pattern}` is not a regular expression: {error}");
        Fault::new(problem, "a glob's `*` is `.*` here")
    })
}

fn network(text: &str) -> Result<IpNet, Fault> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        let problem = format!("`{text}` is not an address or a network");
        Fault::new(problem, "write it like 192.0.2.0/24 or 2001:db8::/32")
    })
}

fn has_address_in(network: &IpNet, grains: &Value) -> bool {
    let listed = ["ipv4", "ipv6"].into_iter().filter_map(|family| grains.get(family));
    let mut addresses =
        listed.flat_map(Value::items).filter_map(|text| text.as_str()?.parse().ok());
    addresses.any(|address: IpAddr| network.contains(&address))
}
