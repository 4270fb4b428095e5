//! A plan that was saved for review, and whether things have moved since.

use std::path::Path;

use saltern_engine::read_if_present;
use saltern_journal::{Plan, PlannedStep};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{Procedures, changed_inputs};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    plan: Plan,
}

pub(crate) fn save(plan: &Plan, file: &Path) -> Result<(), Diagnostic> {
    let text = serde_json::to_string_pretty(&Saved { format: FORMAT, plan: plan.clone() })
        .unwrap_or_default();
    std::fs::write(file, text + "\n").map_err(|error| {
        Diagnostic::error(
            Code::UnwritableFile,
            format!("cannot write `{}`: {error}", file.display()),
        )
        .hint("give another place with --out")
    })
}

pub(crate) fn load(file: &Path) -> Result<Plan, Diagnostic> {
    let invalid = |cause: String| {
        Diagnostic::error(
            Code::InvalidPlan,
            format!("`{}` is not a saved plan: {cause}", file.display()),
        )
        .hint("make one with `saltern upgrade plan --out FILE`")
    };
    let text = read_if_present(file)?.ok_or_else(|| invalid("it does not exist".into()))?;
    let json: serde_json::Value =
        serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
    if json["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        let message = format!("a newer saltern wrote `{}`", file.display());
        return Err(Diagnostic::error(Code::SalternTooOld, message).hint("upgrade saltern first"));
    }
    serde_json::from_value::<Saved>(json)
        .map(|saved| saved.plan)
        .map_err(|error| invalid(error.to_string()))
}

/// An error that lists every difference, if there is one.
pub(crate) fn moved(
    procedures: Procedures,
    project: Option<&saltern_engine::Project>,
    then: &Plan,
    now: &Plan,
) -> Option<Diagnostic> {
    let mut lines = changed_inputs(project, &then.inputs, &now.inputs);
    let (was, is) = (procedures.title(then), procedures.title(now));
    if was != is {
        lines.insert(0, format!("it was for the {was}, and this is the {is}"));
    }
    let route = |plan: &Plan| {
        let next = plan.release.iter().flat_map(|release| &release.next);
        next.map(|it| it.version.to_string()).collect::<Vec<_>>().join(", ")
    };
    if route(then) != route(now) {
        lines.push(format!(
            "its later upgrades were [{}], and are now [{}]",
            route(then),
            route(now)
        ));
    }
    let bundles = |plan: &Plan| {
        Vec::from_iter(plan.release.iter().flat_map(|it| it.bundles()).map(|it| it.digest.clone()))
            .join(", ")
    };
    if bundles(then) != bundles(now) {
        lines.push(format!("its bundles were [{}], and are [{}]", bundles(then), bundles(now)));
    }
    let hosts = |plan: &Plan| {
        plan.release.as_ref().map(|release| release.hosts.clone()).unwrap_or_default()
    };
    let (old, new) = (hosts(then), hosts(now));
    for (host, version) in &old {
        lines.extend(
            new.get(host)
                .filter(|now| *now != version)
                .map(|now| format!("{host} was at {version}, and is at {now}")),
        );
    }
    let (before, after) = (then.choices(), now.choices());
    lines.extend(after.iter().filter(|it| !before.contains(it)).map(|it| format!("+ {it}")));
    let outline = |step: &PlannedStep| format!("step {} on [{}]", step.name, step.hosts.join(", "));
    let only_in = |one: &Plan, other: &Plan, sign| -> Vec<_> {
        one.steps
            .iter()
            .filter(|step| !other.steps.contains(step))
            .map(|step| format!("{sign} {}", outline(step)))
            .collect()
    };
    lines.extend([only_in(then, now, '-'), only_in(now, then, '+')].concat());
    if lines.is_empty() && then.steps != now.steps {
        lines.push("the steps are in another order".into());
    }
    let message =
        format!("things have changed since the plan was saved:\n  {}", lines.join("\n  "));
    (!lines.is_empty()).then(|| {
        Diagnostic::error(Code::PlanMoved, message)
            .hint("make and review a new one with `saltern upgrade plan --out FILE`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_stays_readable() {
        let frozen = r#"{"format": 1, "plan": {"sls": ["upgrade"], "only": [], "target": null,
            "steps": [{"name": "a", "function": "salt.state", "hosts": ["w1"]}],
            "inputs": {}, "salt": "0f", "release": null}}"#;
        let then = serde_json::from_str::<Saved>(frozen).unwrap().plan;
        assert!(moved(Procedures(&[]), None, &then, &then).is_none());
        let error =
            moved(Procedures(&[]), None, &then, &Plan { steps: Vec::new(), ..then.clone() })
                .unwrap();
        assert!(error.message.contains("- step a on [w1]"), "{error}");
    }

    #[test]
    fn a_plan_keeps_the_releases_that_follow_it() {
        let frozen = r#"{"format": 1, "plan": {"sls": [], "only": [], "target": null, "steps": [], "inputs": {}, "salt": "0f",
            "release": {"product": "kubernetes", "version": "1.33.4", "source": "1.32.3", "hosts": {}, "folder": null,
                "observe": null, "left_out": ["w2"], "next": [{"version": "1.34.3", "folder": null, "hosts": ["w1"]}]}}}"#;
        let release = serde_json::from_str::<Saved>(frozen).unwrap().plan.release.unwrap();
        assert_eq!(release.destination().to_string(), "1.34.3");
        assert_eq!([&release.left_out, &release.next[0].hosts], [&["w2"], &["w1"]]);
    }

    /// The journal keeps the same plan.
    #[test]
    fn the_first_format_keeps_its_nodes_and_choices() {
        let frozen = r#"{"format": 1, "plan": {"sls": ["upgrade.kubeadm"], "only": [], "target": null,
            "steps": [{"name": "workers", "function": "salt.state", "hosts": ["w1"], "restarts": "the kubelet"}],
            "inputs": {}, "salt": "0f", "last": ["w1"],
            "release": {"product": "kubernetes", "version": "1.34.3", "source": "1.33.4",
                "hosts": {"w1": "1.33.4"}, "folder": null, "observe": null, "started": "2030-01-31T05:00:00Z",
                "options": {"delete_pods": {"value": "a/b", "reason": "agreed"}},
                "nodes": {"w1": {"name": "w1.example.test", "is_control_plane": false, "address": "192.0.2.1"}}}}}"#;
        let plan = serde_json::from_str::<Saved>(frozen).unwrap().plan;
        assert_eq!(plan.choices(), ["--set delete_pods=a/b, for this reason: agreed", "--last w1"]);
        assert_eq!(plan.steps[0].restarts.as_deref(), Some("the kubelet"));
        assert_eq!(plan.release.unwrap().nodes["w1"].name, "w1.example.test");
    }
}
