//! `saltern modules` as text, and the module reference as Markdown.

use indexmap::IndexMap;
use saltern_engine::{Answers, Argument, Declaration, Member, Report, template_names};
use saltern_model::Value;

use super::text::{BOLD, DIM, GREEN, RED, harmless, indent, paint, some_hosts};

/// One line a module.
pub(super) fn list(modules: &[Declaration]) -> String {
    let width = modules.iter().map(|module| module.name.len()).max().unwrap_or(0);
    let line = |module: &Declaration| {
        let name = paint(BOLD, &format!("{:width$}", module.name));
        let source = module
            .source
            .as_ref()
            .map(|file| paint(DIM, &format!(" ({file})")))
            .unwrap_or_default();
        format!("{name}  {:7} {}{source}\n", module.version, harmless(&module.about))
    };
    modules.iter().map(line).collect::<String>()
        + "\n`saltern modules NAME` shows a module, a state or a function in full.\n\
         `saltern modules --reference` prints all, with the templates' own functions and filters.\n"
}

pub(super) fn in_full(module: &Declaration) -> String {
    let source = module.source.as_deref().unwrap_or("built in");
    let mut text = format!(
        "{} ({})\n",
        paint(BOLD, &format!("{} {}", module.name, module.version)),
        harmless(source)
    );
    text += &indent(&harmless(&module.about), 2);
    for (kind, name, member) in members(module) {
        text += &format!("\n{kind} {}\n", paint(BOLD, &name));
        text += &indent(&harmless(&notes(member).join("\n")), 2);
        for (key, argument) in &member.args {
            let facts = paint(DIM, &format!("({})", facts(argument)));
            text += &format!("    {} {facts} {}\n", harmless(key), harmless(&about(argument)));
        }
    }
    text + "\n"
}

/// Hosts that chose alike are listed together.
pub(super) fn choices(report: &Report<Answers>) -> String {
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (id, host) in &report.hosts {
        let chosen = host.body.values().filter_map(Value::as_map).flatten();
        let mut text: String = chosen.map(|(name, choice)| one_choice(name, choice)).collect();
        text.extend(
            host.error
                .iter()
                .map(|error| format!("  {} {}\n", paint(RED, "failed:"), harmless(error))),
        );
        groups.entry(text).or_default().push(id);
    }
    groups.shift_remove("");
    groups
        .iter()
        .map(|(text, hosts)| format!("\nOn {}:\n{text}", paint(BOLD, &some_hosts(hosts))))
        .collect()
}

fn one_choice(name: &Value, choice: &Value) -> String {
    let mut chosen = choice.get("chosen").filter(|version| !version.is_null());
    let line = |each: &Value| {
        let field = |key| each.get(key).and_then(Value::scalar_text).unwrap_or_default();
        let is_chosen = chosen.take_if(|version| each.get("version") == Some(version)).is_some();
        let mark = if is_chosen { paint(GREEN, "chosen") } else { paint(DIM, "unused") };
        format!(
            "  {mark} {}\n",
            harmless(&format!("{name} {}: {}", field("version"), field("reason")))
        )
    };
    choice.get("versions").into_iter().flat_map(Value::items).map(line).collect()
}

pub fn reference(modules: &[Declaration]) -> String {
    let mut page = String::from(
        "# Module reference\n\n`saltern modules --reference` writes this page from the modules' \
         declarations, and a test keeps it current.\n\n",
    );
    let links: Vec<_> = modules.iter().map(|module| format!("[{0}](#{0})", module.name)).collect();
    page += &format!(
        "{} · [templates](#templates)\n\n## Every state\n\n{}",
        links.join(" · "),
        section(&Member::common())
    );
    for module in modules {
        page += &format!("## {}\n\n{}\n\n", module.name, module.about);
        for (kind, name, member) in members(module) {
            page += &format!("### {kind} `{name}`\n\n{}", section(member));
        }
    }
    page += "## Templates\n\nThese need no module and no host.\n\n";
    for (heading, names) in template_names() {
        page += &format!("### {heading}\n\n| Name | Meaning |\n|---|---|\n");
        page.extend(names.iter().map(|[name, parameters, about]| {
            format!("| `{name}({})` | {} |\n", cell(parameters), cell(about))
        }));
        page += "\n";
    }
    page.trim_end().to_owned() + "\n"
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

fn section(member: &Member) -> String {
    let row = |(key, argument)| {
        format!("| `{key}` | {} | {} |\n", cell(&facts(argument)), cell(&about(argument)))
    };
    let rows: String = member.args.iter().map(row).collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("| Argument | Type | Meaning |\n|---|---|---|\n{rows}\n")
    };
    format!("{}\n\n{table}", notes(member).join(" "))
}

fn members(module: &Declaration) -> impl Iterator<Item = (&'static str, String, &Member)> {
    let kinds = [("state", &module.states), ("function", &module.functions)].into_iter();
    kinds.flat_map(move |(kind, members)| {
        members.iter().map(move |(name, member)| (kind, format!("{}.{name}", module.name), member))
    })
}

fn notes(member: &Member) -> Vec<String> {
    let refused =
        || format!("Salt's arguments that are refused: {}.", member.unsupported.join(", "));
    let notes = [
        Some(member.about.clone()).filter(|about| !about.is_empty()),
        member.deprecated.as_ref().map(|advice| format!("Deprecated: {advice}.")),
        member.writes.then(|| "It changes things, so templates cannot call it.".into()),
        member.extra_args.as_ref().map(|about| format!("Other arguments: {about}")),
        (!member.unsupported.is_empty()).then(refused),
    ];
    notes.into_iter().flatten().collect()
}

fn facts(argument: &Argument) -> String {
    match &argument.default {
        Some(default) => format!("{}; default {}", argument.r#type, default.to_json()),
        None if argument.required => format!("{}; required", argument.r#type),
        None => argument.r#type.clone(),
    }
}

fn about(argument: &Argument) -> String {
    let mut text = argument.about.clone();
    text.extend(argument.aliases.iter().map(|alias| format!(" Also `{alias}`.")));
    text.extend(argument.deprecated.iter().map(|advice| format!(" Deprecated: {advice}.")));
    text
}
