//! Which pillar values and grains a state, or one line of its file, depends on.
//!
//! What a template has read is only what might matter. So the values are changed on an offline copy
//! of the host, half of them at a time, until those that make a difference are known.

use std::collections::BTreeSet;
use std::sync::Arc;

use saltern_engine::{Environment, Fleet, Preparer, RUNNER, SavedHost};
use saltern_model::{CompiledState, Map, Value, has_errors};
use saltern_playbook::{Input, Recorded, record};
use tokio::task::block_in_place;

use super::Rendered;
use crate::rendering::Rendering;

/// A list is one leaf.
pub(super) fn leaves(data: &Value) -> Vec<(Vec<String>, &Value)> {
    let (mut found, mut waiting) = (Vec::new(), vec![(Vec::new(), data)]);
    while let Some((keys, value)) = waiting.pop() {
        match value.as_map().filter(|map| !map.is_empty() || keys.is_empty()) {
            Some(map) => waiting.extend(
                map.iter()
                    .rev()
                    .map(|(key, it)| ([keys.as_slice(), &[key.to_string()]].concat(), it)),
            ),
            None => found.push((keys, value)),
        }
    }
    found
}

pub(super) fn at<'a>(data: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(data, |data, key| {
        data.get(key)
            .or_else(|| Some(data.as_map()?.iter().find(|(own, _)| own.to_string() == *key)?.1))
    })
}

impl Rendered {
    /// The templates that preparing this state renders. Blocks.
    pub(super) fn renders_of(&self, state: &CompiledState) -> Vec<Recorded> {
        let states = &self.rendering.states;
        record(|| self.preparer.prepare(state, states, true, &mut Vec::new())).1
    }

    /// The render of the SLS that declares this state.
    pub(super) fn sls_of(&self, state: &CompiledState) -> Option<&Recorded> {
        self.renders.iter().rfind(|render| render.lines.contains(&state.position))
    }

    /// `is_same` says whether another rendering leaves what is asked about as it is, and None if
    /// that is missing.
    pub(super) async fn inputs(
        &self,
        state: &CompiledState,
        renders: &[Recorded],
        is_same: impl Fn(&Preparer, &Rendering) -> Option<bool>,
    ) -> Value {
        let view = &self.preparer.view;
        let pillar = leaves(&view.pillar).into_iter().map(|(keys, _)| Input::Pillar(keys));
        let grains = leaves(&view.grains).into_iter().map(|(keys, _)| Input::Grain(keys));
        let (all, hosts): (Vec<_>, _) = (pillar.chain(grains).collect(), self.saved_hosts());
        let (mut waiting, mut decisive) = (vec![all.as_slice()], BTreeSet::new());
        if self.with_changed(&hosts, &[], &is_same).await != Some(true) {
            // It is random, or rests on an answer that could not be kept.
            waiting.clear();
        }
        while let Some(group) = waiting.pop() {
            match (self.with_changed(&hosts, group, &is_same).await, group) {
                (Some(true), _) | (_, []) | (None, [_]) => {}
                (Some(false), [one]) => drop(decisive.insert(one.clone())),
                _ => waiting.extend(<[_; 2]>::from(group.split_at(group.len() / 2))),
            }
        }
        let read = self.reads(state, renders);
        let (set, unset): (Vec<_>, Vec<_>) =
            read.difference(&decisive).partition(|input| match input {
                Input::Pillar(keys) => at(&view.pillar, keys).is_some(),
                Input::Grain(keys) => at(&view.grains, keys).is_some(),
            });
        Value::map([
            ("changes_with", Value::list(decisive.iter().map(name))),
            ("also_reads", Value::list(set.into_iter().map(name))),
            ("reads_but_not_set", Value::list(unset.into_iter().map(name))),
        ])
    }

    fn reads(&self, state: &CompiledState, own: &[Recorded]) -> BTreeSet<Input> {
        let mut reads: BTreeSet<_> =
            own.iter().chain(self.sls_of(state)).flat_map(|it| it.reads.clone()).collect();
        for (key, argument) in &state.args {
            let paths = argument.value.items().iter();
            let paths = paths.map(|path| path.to_string().split(':').map(String::from).collect());
            match key.rsplit_once('_') {
                Some(("reload", _)) => {}
                Some((_, "pillar")) => reads.extend(paths.map(Input::Pillar)),
                Some((_, "grains")) => reads.extend(paths.map(Input::Grain)),
                _ => {}
            }
        }
        reads
    }

    /// With the answers that live hosts have given, since a changed value must reach no command.
    fn saved_hosts(&self) -> Vec<Arc<SavedHost>> {
        let fleet = &self.preparer.fleet;
        fleet.hosts.values().filter_map(|host| host.offline_copy(fleet)).collect()
    }

    /// None if the changed values are refused.
    async fn with_changed(
        &self,
        hosts: &[Arc<SavedHost>],
        inputs: &[Input],
        is_same: impl Fn(&Preparer, &Rendering) -> Option<bool>,
    ) -> Option<bool> {
        let Preparer { fleet, view, .. } = &self.preparer;
        let (mut pillar, mut grains) = (Value::clone(&view.pillar), Value::clone(&view.grains));
        let mut touched = BTreeSet::new();
        for input in inputs {
            match input {
                Input::Pillar(keys) => {
                    change(&mut pillar, keys);
                    touched.extend(keys.first());
                }
                Input::Grain(keys) => change(&mut grains, keys),
            }
        }
        let mut hosts = hosts.to_vec();
        if view.id != RUNNER {
            Arc::make_mut(hosts.iter_mut().find(|host| host.id() == view.id)?).grains = grains;
        }
        let over: Map = pillar
            .as_map()?
            .clone()
            .into_iter()
            .filter(|(key, _)| touched.contains(&key.to_string()))
            .collect();
        let environment =
            Environment { keeps_inputs: true, dry_run: fleet.dry_run(), ..Environment::default() };
        let copy = Fleet::offline(fleet.project.clone(), environment, hosts);
        let copy = copy.with_pillar(fleet.added_pillar()).with_pillar(&over.into());
        let host = copy.hosts.get(&view.id).unwrap_or(&copy.runner);
        host.declared.restore(self.preparer.host.declared.snapshot());
        let preparer = Preparer::new(&copy, host).await.ok()?;
        block_in_place(|| {
            let rendering = Rendering::of(&preparer, &self.sls);
            let unknown = |it: &Rendering| {
                it.findings.iter().filter(|it| it.code == saltern_model::Code::NotChecked).count()
            };
            let is_whole =
                !has_errors(&rendering.findings) && unknown(&rendering) <= unknown(&self.rendering);
            is_same(&preparer, &rendering).or(is_whole.then_some(false))
        })
    }
}

fn name(input: &Input) -> String {
    match input {
        Input::Pillar(keys) => format!("pillar {}", keys.join(":")),
        Input::Grain(keys) => format!("grain {}", keys.join(":")),
    }
}

/// Into a value of the same kind, which is likely to be valid where the old one was.
fn change(value: &mut Value, keys: &[String]) {
    match (value, keys.split_first()) {
        (Value::Map(map), Some((key, rest))) => {
            map.iter_mut()
                .filter(|(own, _)| own.to_string() == *key)
                .for_each(|(_, it)| change(it, rest));
        }
        (Value::Map(map), None) => map.values_mut().for_each(|it| change(it, &[])),
        (Value::List(items), _) if !items.is_empty() => {
            items.iter_mut().for_each(|it| change(it, &[]))
        }
        (Value::List(items), _) => items.push("x".into()),
        (Value::Bool(flag), _) => *flag = !*flag,
        (Value::Text(text), _) => match text.pop() {
            Some(digit @ '0'..='9') => text.push(char::from(digit as u8 ^ 1)),
            last => text.extend(last.into_iter().chain(['x'])),
        },
        (other, _) => {
            let number = other.as_int().map(|it| Value::from(it ^ 1));
            *other = number.or(other.as_float().map(|it| (it + 1.0).into())).unwrap_or("x".into());
        }
    }
}
