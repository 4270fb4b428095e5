//! `helm.release_present` and `helm.release_absent`, through the host's `helm`.

use std::collections::BTreeMap;

use saltern_contract::files::unified_diff;
use saltern_contract::{
    Args, Asked, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Script, Signature,
};
use saltern_model::{Diagnostic, Map, Value};
use saltern_transport::{Request, quote};
use serde_json::Value as Json;

use crate::objects::split;

/// Those of `flags` and `kvflags` that say which cluster is meant, so that every call needs them.
const GLOBAL: [&str; 5] = ["kube", "registry-config", "repository-", "burst-limit", "qps"];

pub fn module() -> Module {
    let rule = |decide| Rule { check, needs: |_| Vec::new(), decide };
    let release = |about| {
        Signature::new(about)
            .optional("name", Kind::Text, "The release; the id, by default.")
            .optional("namespace", Kind::Text, "Its namespace.")
            .optional(
                "flags",
                Kind::list_of(Kind::Text),
                "helm flags that take no value, such as `wait` or `create-namespace`.",
            )
            .optional(
                "kvflags",
                Kind::Map,
                "helm flags that take a value, such as `kubeconfig` or `repo`.",
            )
    };
    let present_as = release("Installs or upgrades a release. A dry run shows how its objects would differ from the installed release.")
        .required("chart", Kind::Text, "A chart's name, URL or path, as the host's helm finds it.")
        .optional("version", Kind::Text, "The chart's version; the newest, by default.")
        .optional("values", Kind::Any, "A map, or the path of a file on the host; or a list of such paths.")
        .optional("set", Kind::list_of(Kind::Text), "Values to pass to helm with `--set`. Other users of the host can see these.");
    Module::built_in(
        "helm",
        "Helm's releases. The host needs helm 3.13 or later, and a kubeconfig.",
    )
    .state("release_present", rule(present).state(present_as))
    .state("release_absent", rule(absent).state(release("Uninstalls a release.")))
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    let chart = args.text_if_declared("chart").unwrap_or_default();
    if chart.starts_with("salt://") || chart.starts_with('-') || args.name().starts_with('-') {
        return Err(args
            .invalid("chart", "the host's helm cannot find this release or chart")
            .hint("copy a chart there with file.recurse, and name that path"));
    }
    if options(args).iter().any(|it| it.starts_with("--dry-run")) {
        return Err(args
            .invalid("flags", "with helm's `--dry-run`, the state would never change anything")
            .hint("use `saltern apply --dry-run`"));
    }
    Ok(())
}

fn options(args: &Args) -> Vec<String> {
    let pairs =
        args.map("kvflags").into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
    args.texts("flags")
        .into_iter()
        .chain(pairs)
        .map(|it| format!("--{}", it.trim_start_matches('-')))
        .collect()
}

/// `helm VERB RELEASE`, with all the options or only those about the cluster.
fn helm(args: &Args, verb: &str, takes_all: bool) -> String {
    let is_global =
        |option: &String| GLOBAL.iter().any(|it| option.trim_start_matches('-').starts_with(it));
    let own = options(args).into_iter().filter(|it| takes_all || is_global(it));
    let words = own
        .chain(args.text("namespace").map(|it| format!("--namespace={it}")))
        .chain([args.name().into()]);
    format!("helm {verb} {}", words.map(|it| quote(&it)).collect::<Vec<_>>().join(" "))
}

/// A map of values goes on standard input, where no other user sees it.
fn upgrade(args: &Args) -> String {
    let mut words = vec![args.required_text("chart").to_owned()];
    words.extend(args.text("version").map(|it| format!("--version={it}")));
    let inline = args.get("values").filter(|it| it.as_map().is_some());
    words.extend(
        args.texts("values")
            .iter()
            .map(String::as_str)
            .chain(inline.map(|_| "-"))
            .map(|it| format!("--values={it}")),
    );
    words.extend(args.texts("set").iter().map(|it| format!("--set={it}")));
    // With no values at all, helm would keep the old ones.
    words.extend(
        (!options(args).iter().any(|it| it.ends_with("reuse-values")))
            .then(|| "--reset-values".into()),
    );
    let input = quote(&inline.map(|it| it.to_json().to_string()).unwrap_or_default());
    format!(
        "printf %s {input} | {} {}",
        helm(args, "upgrade --install", true),
        words.iter().map(|it| quote(it)).collect::<Vec<_>>().join(" ")
    )
}

/// Null where there is nothing, or a dry run cannot ask yet. Never saved, since it has the Secrets.
fn ask(facts: &Facts, doing: &str, script: String) -> Observed<Json> {
    let text = Asked::new(doing, script).never_saved().text(facts)?.unwrap_or_default();
    // Pulling a chart from a registry prints a few lines first.
    let json = text.find('{').and_then(|start| text.get(start..)).unwrap_or("null");
    serde_json::from_str(json)
        .map_err(|_| Halt::refuse(format!("could not {doing}: helm did not print JSON")))
}

fn installed(args: &Args, facts: &Facts, verb: &str) -> Observed<Json> {
    let script = format!(
        "{{ said=$({} --output json 2>&1 >&3); }} 3>&1 || case $said in *'release: not found'*) ;; *) echo \"$said\" >&2; exit 1 ;; esac",
        helm(args, verb, false)
    );
    ask(facts, "read the release", script)
}

/// By kind, namespace and name.
fn objects(release: &Json) -> BTreeMap<String, String> {
    let named = |text: String| {
        let object: Json = serde_yaml::from_str(&text).ok()?;
        let parts =
            [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        let name = parts.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join("/");
        (!name.is_empty()).then(|| (name, text.trim().to_owned() + "\n"))
    };
    split(release["manifest"].as_str().unwrap_or_default())
        .into_iter()
        .filter_map(|part| named(part.text))
        .collect()
}

fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let old = installed(args, facts, "status")?;
    let status = old["info"]["status"].as_str();
    if let Some(status) = status.filter(|it| it.starts_with("pending") || *it == "uninstalling") {
        return Err(Halt::refuse(format!(
            "the release is {status}; wait for that to finish, or undo it with `helm rollback {}`",
            args.name()
        )));
    }
    let render =
        |doing| ask(facts, doing, format!("{} --dry-run=server --output json", upgrade(args)));
    let new = render("render the chart")?;
    let (before, after) = (objects(&old), objects(&new));
    let mut differing: Vec<_> =
        before.keys().filter(|name| !after.contains_key(*name)).chain(after.keys()).collect();
    differing.retain(|name| !new.is_null() && before.get(*name) != after.get(*name));
    let version = new["chart"]["metadata"]["version"].clone();
    let old_version = if old.is_null() {
        Json::Null
    } else {
        installed(args, facts, "get metadata")?["version"].clone()
    };
    let values = |release: &Json| release["config"].as_object().cloned().unwrap_or_default();
    let mut changes = Map::default();
    changes.extend(
        (version != old_version)
            .then(|| ("version".into(), Value::map([("old", old_version), ("new", version)]))),
    );
    changes.extend((values(&old) != values(&new)).then(|| ("values".into(), "(not shown)".into())));
    changes.extend(
        (status != Some("deployed"))
            .then(|| ("status".into(), Value::map([("old", status), ("new", Some("deployed"))]))),
    );
    // An upgrade at every run would give the release new passwords at every run.
    let mut random = Vec::new();
    if changes.is_empty() && !differing.is_empty() {
        let again = objects(&render("render the chart again")?);
        random.extend(differing.extract_if(.., |name| again.get(*name) != after.get(*name)));
    }
    if changes.is_empty() && differing.is_empty() {
        let warn = |name| {
            format!("{name} was not compared, since the chart renders it differently each time")
        };
        return Ok(
            Decision::done("the release is as it should be").warnings(random.into_iter().map(warn))
        );
    }
    for name in differing {
        let [old, new] = [&before, &after].map(|side| side.get(name).map(String::as_bytes));
        let is_secret = name.starts_with("Secret/")
            || [old, new]
                .iter()
                .flatten()
                .any(|it| String::from_utf8_lossy(it).contains("kind: Secret"));
        let diff = if is_secret {
            "(not shown)".into()
        } else {
            unified_diff(name, old, new.unwrap_or_default())
        };
        changes.insert(name.into(), Value::map([("diff", diff)]));
    }
    let change = if old.is_null() {
        Change::new("would install it", "installed it")
    } else {
        Change::new("would upgrade it", "upgraded it")
    };
    let change = changes.into_iter().fold(change, |change, (key, value)| change.change(key, value));
    Ok(change.action(Script::new("upgrade the release", Request::new(upgrade(args)))).into())
}

fn absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    let old = installed(args, facts, "status")?;
    if old.is_null() || old["info"]["status"] == "uninstalled" {
        return Ok(Decision::done("there is no such release"));
    }
    let change = Change::new("would uninstall it", "uninstalled it")
        .change("removed", Value::list(objects(&old).into_keys()));
    Ok(change
        .action(Script::new("uninstall the release", Request::new(helm(args, "uninstall", true))))
        .then_confirm()
        .into())
}
