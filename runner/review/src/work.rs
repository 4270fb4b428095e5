//! One host's rendered work, reduced to what decides its effect: no file names, lines or SLS.

use std::collections::{BTreeMap, BTreeSet};

use saltern_contract::files::sha256;
use saltern_contract::{Content, Manifest, State};
use saltern_engine::{Playbook, PreparedState, Preparer, Work};
use saltern_model::{CompiledState, Position, RequisiteKind, Value, YamlStyle};

/// Arguments that only say where a state's contents come from.
const TEMPLATING: [&str; 3] = ["template", "context", "defaults"];
const INLINE: [&str; 8] = [
    "contents",
    "contents_pillar",
    "contents_grains",
    "contents_newline",
    "contents_delimiter",
    "manifest",
    "patch",
    "first_served",
];

#[derive(Default)]
pub(crate) struct HostWork(pub(crate) Vec<Item>);

pub(crate) struct Item {
    pub(crate) id: String,
    pub(crate) function: String,
    pub(crate) name: String,
    pub(crate) position: Position,
    pub(crate) args: BTreeMap<String, String>,
    pub(crate) contents: Vec<Content>,
    pub(crate) requisites: BTreeSet<(RequisiteKind, usize)>,
    /// A `watch` makes it do something.
    pub(crate) reacts: bool,
    /// All that went into it is known.
    pub(crate) is_whole: bool,
}

impl HostWork {
    /// The steps must come from a fleet that keeps inputs.
    pub(crate) fn of<'a>(
        preparer: &Preparer,
        prepared_states: impl IntoIterator<Item = (&'a CompiledState, Option<&'a PreparedState>)>,
    ) -> Self {
        Self(
            prepared_states
                .into_iter()
                .map(|(state, prepared)| Item::of(preparer, state, prepared))
                .collect(),
        )
    }

    pub(crate) fn of_playbook(playbook: &Playbook) -> Self {
        Self::of(
            &playbook.preparer,
            playbook.states.iter().zip(playbook.prepared_states.iter().map(Some)),
        )
    }

    /// Adds another playbook's work after this one's.
    pub(crate) fn append(&mut self, more: Self) {
        let offset = self.0.len();
        self.0.extend(more.0.into_iter().map(|item| {
            let requisites = item.requisites.iter().map(|(kind, target)| (*kind, target + offset));
            Item { requisites: requisites.collect(), ..item }
        }));
    }

    /// Ids are left out: renaming one changes nothing on a host.
    pub(crate) fn digest(&self) -> String {
        let items = self.0.iter().map(|item| {
            let contents =
                Vec::from_iter(item.contents.iter().map(|each| (&each.name, &each.sha256)));
            (&item.function, &item.name, &item.args, contents, &item.requisites)
        });
        sha256(&serde_json::to_vec(&Vec::from_iter(items)).unwrap_or_default())
    }
}

impl Item {
    pub(crate) fn of(
        preparer: &Preparer,
        state: &CompiledState,
        prepared: Option<&PreparedState>,
    ) -> Self {
        let ready =
            prepared.and_then(|prepared| prepared.inputs.as_ref().zip(prepared.work.as_ref()));
        let signature = ready.and_then(|_| preparer.spec_of(state).ok()).map(|it| &it.signature);
        let written = state.args.iter().filter(|(key, _)| {
            !RequisiteKind::is_compiler_key(key)
                && signature.is_none_or(|it| it.parameter(key).is_none())
        });
        let mut args: BTreeMap<_, _> =
            written.map(|(key, argument)| (key.clone(), argument.value.clone())).collect();
        let (mut contents, mut reacts) = (Vec::new(), false);
        if let Some((inputs, work)) = ready {
            let given = inputs.args.chosen().filter(|(key, _)| *key != "name");
            args.extend(given.map(|(key, value)| (key.to_owned(), value.clone())));
            match work {
                Work::State(own) => {
                    reacts = own.reacts();
                    contents = contents_of(own.as_ref(), &inputs.sources, &mut args);
                }
                Work::Slots => {}
                Work::Composite(inner) => {
                    let parts = HostWork::of_playbook(inner).0;
                    args.retain(|key, _| inputs.args.get(key).is_none());
                    reacts = parts.iter().any(|part| part.reacts);
                    contents = parts.into_iter().flat_map(Self::into_contents).collect();
                }
            }
        }
        if ready.is_none() {
            let hidden = preparer.fleet.project.hide_arguments(state, Value::map(args));
            args = hidden
                .as_map()
                .into_iter()
                .flatten()
                .map(|(key, it)| (key.to_string(), it.clone()))
                .collect();
        }
        let text = |(key, value): (String, Value)| {
            let text = shown(looked_up(preparer, &key, value));
            (key, text)
        };
        let each = state.requisites.iter();
        Self {
            id: state.id.clone(),
            function: state.function.clone(),
            name: state.name.value.to_string(),
            position: state.position.clone(),
            args: args.into_iter().map(text).collect(),
            contents,
            requisites: each
                .flat_map(|each| each.targets.iter().map(|target| (each.kind, *target)))
                .collect(),
            reacts,
            is_whole: ready.is_some(),
        }
    }

    pub(crate) fn does_the_same(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Content, &Content)| {
            one.name == other.name && one.sha256 == other.sha256
        };
        (&self.function, &self.name, &self.args) == (&other.function, &other.name, &other.args)
            && self.contents.len() == other.contents.len()
            && self.contents.iter().zip(&other.contents).all(is_same)
    }

    /// As a part of a composite state.
    fn into_contents(self) -> Vec<Content> {
        let args = self.args.iter().map(|(key, value)| format!("{key}: {value}\n"));
        let requisites = self
            .requisites
            .iter()
            .map(|(kind, part)| format!("{}: part {}\n", kind.key(), part + 1));
        let text: String = args.chain(requisites).collect();
        let own =
            Content::of_bytes(format!("{} {}", self.function, self.name), text.as_bytes().into());
        let named = |content: Content| Content {
            name: format!("{}{}", self.name, content.name),
            ..content
        };
        [own].into_iter().chain(self.contents.into_iter().map(named)).collect()
    }
}

/// Takes out of `args` what the contents now stand for.
fn contents_of(
    state: &dyn State,
    sources: &[Content],
    args: &mut BTreeMap<String, Value>,
) -> Vec<Content> {
    let mut contents = state.contents();
    contents.extend(state.manifests().iter().map(manifest_content));
    if contents.is_empty() {
        contents = sources.to_vec();
    } else if !sources.is_empty() || INLINE.iter().any(|key| args.contains_key(*key)) {
        args.retain(|key, _| {
            !INLINE.contains(&key.as_str()) && !TEMPLATING.contains(&key.as_str())
        });
    }
    if !sources.is_empty() {
        let is_in_tree =
            |place: &Value| place.as_str().is_some_and(|place| place.starts_with("salt://"));
        args.retain(|key, value| {
            let is_own_source = key == "source" && value.items().iter().all(is_in_tree);
            !is_own_source && !TEMPLATING.contains(&key.as_str())
        });
    }
    contents
}

/// Its digest covers a Secret's values, and its text hides them.
fn manifest_content(manifest: &Manifest) -> Content {
    let mut whole = Value::from(manifest.alternatives.clone()).to_json();
    whole.sort_all_objects();
    let field = |path| {
        manifest
            .alternatives
            .first()
            .and_then(|object| object.traverse(path, ":"))
            .map(Value::to_string)
    };
    let name = [field("kind"), field("metadata:name")]
        .into_iter()
        .flatten()
        .fold(String::new(), |all, part| all + " " + &part);
    Content {
        name,
        sha256: sha256(whole.to_string().as_bytes()),
        text: Some(manifest.shown.as_bytes().into()),
    }
}

/// An argument such as `dataset_pillar` stands for the data that it names.
fn looked_up(preparer: &Preparer, key: &str, paths: Value) -> Value {
    let data = match key.rsplit('_').next() {
        Some("pillar") if key != "pillar" => &preparer.view.pillar,
        Some("grains") if key != "grains" => &preparer.view.grains,
        _ => return paths,
    };
    Value::map(
        paths
            .items()
            .iter()
            .map(|path| (path.clone(), data.traverse(&path.to_string(), ":").cloned())),
    )
}

fn shown(value: Value) -> String {
    match value {
        Value::List(_) | Value::Map(_) => {
            YamlStyle { flow: Some(false), unicode: true, sort_keys: false, ..YamlStyle::default() }
                .dump(&value)
        }
        scalar => scalar.into_text(),
    }
}
