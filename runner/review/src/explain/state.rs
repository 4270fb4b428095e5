//! `why state`: what includes a state, its requisites both ways, and the data that shapes it.

use saltern_engine::{Answer, Preparer};
use saltern_model::{CompiledState, Requisite, RequisiteKind as Kind, Value};
use saltern_playbook::Inclusion;
use tokio::task::block_in_place;

use super::Rendered;
use crate::rendering::Rendering;
use crate::work::Item;

pub(super) async fn explain(rendered: Rendered, id: &str) -> Answer {
    let Rendered { preparer, rendering, .. } = &rendered;
    let (states, mut answers) = (&rendering.states, Vec::new());

    for (index, state) in states.iter().enumerate().filter(|(_, state)| state.id == id) {
        let link = |(requisite, other): (&Requisite, &CompiledState)| {
            let kind =
                if requisite.kind == Kind::Prerequired { Kind::Prereq } else { requisite.kind };
            format!("{}: {} {} ({})", kind.key(), other.function, other.id, requisite.position)
        };
        // A `prereq` runs before the state that it names, which has a `Prerequired` to wait by.
        let own = state.requisites.iter().filter(|it| it.kind != Kind::Prereq);
        let waits_for =
            own.flat_map(|it| it.targets.iter().filter_map(move |at| Some((it, states.get(*at)?))));
        let all =
            states.iter().flat_map(|other| other.requisites.iter().map(move |it| (it, other)));
        let (required_by, triggers): (Vec<_>, Vec<_>) =
            all.filter(|(it, _)| it.targets.contains(&index)).partition(|(it, _)| {
                matches!(it.kind, Kind::Require | Kind::RequireAny | Kind::Prerequired)
            });
        let links = |all: Vec<_>| Value::list(all.into_iter().map(link));
        let mut answer = rendered.declaration(state);
        answer.merge(Value::map([
            ("order", format!("{} of {}", index + 1, states.len()).into()),
            ("included_by", Value::list(ways_to(&state.sls, &rendering.inclusions))),
            ("waits_for", links(waits_for.collect())),
            ("required_by", links(required_by)),
            ("triggers", links(triggers)),
        ]));
        let work = |preparer: &Preparer, rendering: &Rendering| work_of(preparer, rendering, state);
        let before = block_in_place(|| work(preparer, rendering));
        let is_same = |preparer: &Preparer, other: &Rendering| {
            work(preparer, other).map(|it| Some(it) == before)
        };
        answer.merge(
            rendered.inputs(state, &block_in_place(|| rendered.renders_of(state)), is_same).await,
        );
        answers.push(answer);
    }
    Ok((answers.into(), rendered.warnings()))
}

impl Rendered {
    pub(super) fn declaration(&self, state: &CompiledState) -> Value {
        let own = [
            ("id", state.id.as_str().into()),
            ("function", state.function.as_str().into()),
            ("name", state.name.value.clone()),
            ("declared_at", Value::from(state.position.to_string())),
        ];
        let step = self.step.iter().map(|at| ("step_at", at.to_string().into()));
        Value::map(own.into_iter().chain(step))
    }
}

/// From the lines that name this SLS up to the top file.
fn ways_to(sls: &str, inclusions: &[Inclusion]) -> Vec<String> {
    let (mut names, mut lines, mut next) = (vec![sls], Vec::new(), 0);
    while let Some(name) = names.get(next).copied() {
        next += 1;
        for Inclusion { position, parent, target, .. } in
            inclusions.iter().filter(|it| it.sls == name)
        {
            lines.push(match (parent, target) {
                (Some(parent), _) => format!("{parent} includes {name} ({position})"),
                (_, target) => format!(
                    "the target `{}` assigns {name} ({position})",
                    target.as_deref().unwrap_or("*")
                ),
            });
            names.extend(
                parent
                    .as_deref()
                    .filter(|parent| !names.contains(parent))
                    .into_iter()
                    .collect::<Vec<_>>(),
            );
        }
    }
    lines
}

/// What decides the effect of the state that stands for `wanted` in this rendering.
fn work_of(preparer: &Preparer, rendering: &Rendering, wanted: &CompiledState) -> Option<String> {
    let all = rendering.states.iter().zip(&rendering.prepared_states);
    let alike = all.filter(|(state, _)| state.id == wanted.id && state.function == wanted.function);
    let (state, prepared) = alike.min_by_key(|(state, _)| state.name.value != wanted.name.value)?;
    let Item { name, args, contents, requisites, .. } =
        Item::of(preparer, state, Some(prepared.as_ref()?));
    let contents: Vec<_> = contents.iter().map(|it| (&it.name, &it.sha256)).collect();
    let requisites: Vec<_> = requisites
        .iter()
        .map(|(kind, at)| (kind, rendering.states.get(*at).map(|it| &it.id)))
        .collect();
    Some(serde_json::json!([name, args, contents, requisites]).to_string())
}
