//! `match.*`: whether a target names this host.

use minijinja::Value;

use super::host_data::with_merge;
use crate::jinja::Data;
use crate::jinja::builtins::{Args, Builtin, builtin, methods};
use crate::jinja::fault::Outcome;
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python, none, try_filter};
use crate::{Target, TargetKind};

pub const FUNCTIONS: &[Builtin] = &[
    builtin(
        "match.compound|match.glob|match.pcre|match.list|match.grain|match.grain_pcre|\
         match.pillar|match.pillar_pcre|match.ipcidr(tgt, minion_id=None)",
        "Whether a target of this kind matches the host.",
        |step, args| {
            let kind = args.called().trim_start_matches("match.");
            Ok(matches_host(step, args.get("tgt"), kind, args.optional("minion_id"))?.into())
        },
    ),
    builtin(
        "match.filter_by(lookup, tgt_type='compound', minion_id=None, merge=None, \
         merge_lists=False, default='default')",
        "The first entry whose key is a target that matches the host.",
        |step, args| {
            for (target, entry) in args.dict("lookup")?.pairs() {
                if matches(step, args, &target)? {
                    return with_merge(entry, args, args.flag("merge_lists")?);
                }
            }
            Ok(args.dict("lookup")?.get(args.get("default"))?.unwrap_or_else(none))
        },
    ),
    builtin(
        "match.search_by(lookup, tgt_type='compound', minion_id=None)",
        "The keys whose list of targets has one that matches the host.",
        |step, args| {
            let mut found = Vec::new();
            for (key, targets) in args.dict("lookup")?.pairs() {
                let matching = try_filter(targets.items()?, |target| matches(step, args, target))?;
                found.extend(matching.iter().map(|_| key.clone()));
            }
            Ok(if found.is_empty() { none() } else { values::list(found) })
        },
    ),
];

fn matches(step: &Step, args: &Args, target: &Value) -> Outcome<bool> {
    matches_host(step, target, &args.text("tgt_type")?, args.optional("minion_id"))
}

/// `id` stands in for the host's own.
pub fn matches_host(step: &Step, target: &Value, kind: &str, id: Option<&Value>) -> Outcome<bool> {
    crate::jinja::reuse::reads::note_unrepeatable();
    let host = &step.session.host.view;
    let listed = target.list().map(|names| methods::join(&names.snapshot(), ",")).transpose()?;
    let nodegroups = host.config.get("nodegroups").unwrap_or(&Data::Null);
    let text = listed.as_ref().unwrap_or(target).text()?;
    let target = Target::parse(&text, TargetKind::named(kind)?, nodegroups)?;
    let id = id.map_or(Ok(host.id.as_str().into()), Python::text)?;
    Ok(target.matches(&id, Some(&host.grains), Some(&host.pillar)) == Some(true))
}
