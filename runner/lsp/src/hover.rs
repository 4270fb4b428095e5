//! What the name at the cursor means, and what the expression there comes to on each host.

use indexmap::IndexMap;
use saltern_engine::{Argument, Environment, Member};
use saltern_model::{Code, Value, list_briefly};
use saltern_orchestrator::Procedures;
use saltern_playbook::{NameKind, catalog};
use tokio::runtime::Handle;

use crate::cursor::{Cursor, Role};
use crate::workspace::{Setup, Workspace};

/// Starts the message of the `raise` that brings a value out.
const MARK: &str = "saltern-value:";
const LONGEST_VALUE: usize = 2000;

const REQUISITES: [(&str, &str); 14] = [
    ("require", "Runs after these states, and only if they succeeded."),
    ("require_any", "Runs after these states, and only if one of them succeeded."),
    ("watch", "As `require`, and reacts if one of them changed: a service restarts."),
    ("watch_any", "As `require_any`, and reacts if one of them changed."),
    ("onchanges", "Runs only if these states succeeded, and one of them changed."),
    ("onchanges_any", "Runs only if one of these states changed."),
    ("onfail", "Runs only if one of these states failed."),
    ("onfail_any", "Runs only if one of these states failed."),
    ("onfail_all", "Runs only if all of these states failed."),
    ("prereq", "Runs before these states, and only if one of them is about to change."),
    ("listen", "Reacts at the end of the run if one of these states changed."),
    ("use", "Takes its default arguments from these states."),
    ("order", "A number, `first` or `last`: its place, where no requisite decides."),
    ("names", "Runs the state once for each of these names."),
];

pub(crate) fn requisite(key: &str) -> Option<String> {
    let plain = key.strip_suffix("_in").unwrap_or(key);
    let (_, about) = REQUISITES.iter().find(|(name, _)| *name == plain)?;
    Some(match plain == key {
        true => (*about).into(),
        false => format!("Gives each listed state a `{plain}` on this one. `{plain}`: {about}"),
    })
}

pub(crate) fn argument(name: &str, argument: &Argument) -> String {
    let default = argument.default.as_ref().map(|it| format!(", default {}", it.to_json()));
    let note = default.or(argument.required.then(|| ", required".into())).unwrap_or_default();
    format!("{name} ({}{note}): {}", argument.r#type, argument.about)
}

fn member((name, member): (String, &Member)) -> String {
    let arguments = member.args.iter().map(|(name, it)| format!("\n- {}", argument(name, it)));
    format!("{name}: {}\n{}", member.about, arguments.collect::<String>())
}

pub(crate) fn about(workspace: &Workspace, cursor: &Cursor) -> Option<String> {
    let word = cursor.whole_word("_.");
    if let Some(key) = cursor.pillar_key() {
        return by_hosts(workspace.origins(&key).into_iter().filter_map(|(host, origin)| {
            let [key, value, place] = ["key", "value", "set_at"].map(|it| origin.get(it));
            let place = place?.as_str()?;
            let place =
                place.strip_prefix(&format!("{}/", workspace.root.display())).unwrap_or(place);
            Some((
                format!(
                    "{} = {} ({place})",
                    key?,
                    unwrapped(&Value::list([value?.clone()]).to_string())
                ),
                vec![host],
            ))
        }));
    }
    if cursor.tag().is_some() {
        let (name, lead) =
            (word.strip_prefix("salt.").unwrap_or(&word), cursor.word("_.").0.trim_end());
        let kinds: &[_] = match lead.ends_with('|') {
            true => &[NameKind::Filter],
            false if lead.ends_with(" is") || lead.ends_with(" is not") => &[NameKind::Test],
            false => &[NameKind::Function, NameKind::Global],
        };
        let builtin = kinds.iter().flat_map(|kind| catalog(*kind)).find(|it| it.name == name);
        let builtin = builtin.map(|it| format!("{}({}): {}", it.name, it.parameters, it.about));
        return builtin.or_else(|| workspace.functions().find(|(own, _)| own == name).map(member));
    }
    match cursor.role() {
        Role::StateFunction => workspace.states().find(|(name, _)| *name == word).map(member),
        Role::Argument(function) => requisite(&word).or_else(|| {
            let (own, common) =
                (workspace.states().filter(|(name, _)| *name == function), Member::common());
            let mut all = own.flat_map(|(_, state)| &state.args).chain(&common.args);
            all.find(|(name, it)| **name == word || it.aliases.contains(&word))
                .map(|(name, it)| argument(name, it))
        }),
        _ => None,
    }
}

/// The buffer, with the expression at the cursor raising its own value. Not in a pillar file,
/// whose secrets are not known until it has been rendered.
pub(crate) fn probing(workspace: &Workspace, cursor: &Cursor) -> Option<String> {
    let (tag, text) = (cursor.tag().filter(|_| !workspace.is_pillar(&cursor.file))?, &cursor.text);
    let inside = text.get(tag.start + 2..tag.end)?.trim_start_matches(['-', '+']).trim_start();
    let (keyword, rest) = inside.split_once(char::is_whitespace).unwrap_or_default();
    let tail = match keyword {
        _ if text[tag.start..].starts_with("{{") => inside,
        "if" | "elif" | "do" => rest,
        "set" => rest.split_once('=')?.1,
        "for" => rest.split_once(" in ")?.1,
        _ => return None,
    };
    let expression = if keyword == "for" { tail.split(" if ").next()? } else { tail };
    let expression = expression.trim_end_matches(['-', '+']).trim_end().trim_end_matches(':');
    let start = tag.end - tail.len();
    let (before, after) = (&text[..start], &text[start + expression.len()..]);
    Some(format!("{before}raise('{MARK}' ~ ([({expression})] | string)){after}"))
}

/// Renders the project, whose buffer must be that of [`probing`].
pub(crate) fn values(setup: &Setup, workspace: &Workspace, cursor: &Cursor) -> Option<String> {
    let (project, sls) =
        (setup.open(&workspace.root).ok()?, Vec::from_iter(workspace.sls_of(&cursor.file)));
    let is_in_release = workspace.place(&cursor.file).1.is_none();
    let procedures = if is_in_release { setup.procedures } else { Procedures(&[]) };
    let checked = Handle::current()
        .block_on(saltern_review::check(&project, procedures, &Environment::default(), &sls))
        .ok()?;
    let findings = checked.report.findings();
    let raised = findings.iter().filter(|it| it.diagnostic.code == Code::Raised);
    by_hosts(raised.filter_map(|it| {
        Some((unwrapped(it.diagnostic.message.split_once(MARK)?.1).to_owned(), it.hosts.to_vec()))
    }))
}

/// A list prints its one item as Jinja would spell it: text in quotes, and `1.30` as written.
fn unwrapped(list: &str) -> &str {
    list.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(list)
}

fn by_hosts(texts: impl Iterator<Item = (String, Vec<String>)>) -> Option<String> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    texts.for_each(|(text, hosts)| groups.entry(text).or_default().extend(hosts));
    let line = |(text, hosts): (&String, &Vec<String>)| {
        let cut = if text.chars().count() > LONGEST_VALUE { "…" } else { "" };
        let hosts = if hosts.is_empty() { "the runner".into() } else { list_briefly(hosts) };
        format!("{hosts}: {text:.LONGEST_VALUE$}{cut}")
    };
    groups.iter().map(line).reduce(|all, line| all + "\n" + &line)
}
