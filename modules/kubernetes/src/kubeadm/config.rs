//! The ClusterConfiguration in the ConfigMap `kube-system/kubeadm-config`.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Change, Claim, Decision, Facts, Failure, FunctionSpec, Kind, Observed, Reader, Scope,
    Signature, State, StateSpec,
};
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::{Value as Json, json};

use super::settings::{self, Settings};
use crate::kinds::Miss;
use crate::mutation::{Mutation, Mutator};
use crate::{diff, json, simulated, yaml};

const KEY: &str = "ClusterConfiguration";

type LoadYaml = fn(&str) -> Result<Value, String>;

pub fn config_updated() -> StateSpec {
    let signature = Signature::new(
        "The stored ClusterConfiguration has these settings, in its own version and with all else kept. A running component gets them when kubeadm next writes its manifest.",
    )
    .optional("set", Kind::Map, "Merged into the ClusterConfiguration. Null removes a key, and a list replaces the old one.")
    .optional("extra_args", Kind::Map, "Component (`apiServer`, `controllerManager`, `scheduler`, `etcd`) to flag to value. Null removes a flag, and from v1beta4 a list repeats it.");
    StateSpec::new(signature, |args, context| {
        let (settings, position) = (Settings::read(args)?, context.state.function_position.clone());
        Ok(Box::new(Updated { settings, load_yaml: context.load_yaml, position }))
    })
    .scope(Scope::Cluster)
}

pub fn lookup() -> FunctionSpec {
    FunctionSpec::lookup(
        Signature::new("The stored ClusterConfiguration, in its own version."),
        |_, facts| Ok(stored(facts)?.into()),
    )
}

pub fn stored(facts: &Facts) -> Observed<Json> {
    let load_yaml = |text: &str| serde_yaml::from_str(text).map_err(|error| error.to_string());
    Ok(parse(&config_map(facts)?, load_yaml)?)
}

fn id() -> ObjectId {
    Resource::CONFIG_MAP.object("kube-system", "kubeadm-config")
}

fn config_map(facts: &Facts) -> Observed<Json> {
    let missing =
        || Failure::new(format!("there is no {}; check that kubeadm built this cluster", id()));
    Ok(simulated::current(facts, &id())?.ok_or_else(missing)?)
}

/// `problem` follows "it".
fn unusable(problem: String) -> Failure {
    Failure::new(format!("the {KEY} in {} {problem}", id()))
}

fn parse(config_map: &Json, load_yaml: LoadYaml) -> Result<Json, Failure> {
    let mend = "mend it with `kubectl -n kube-system edit configmap kubeadm-config`";
    match config_map["data"][KEY].as_str().map(load_yaml) {
        Some(Ok(config @ Value::Map(_))) => Ok(json::from_yaml(&config)),
        Some(Err(problem)) => Err(unusable(format!("is not valid YAML: {problem}; {mend}"))),
        None | Some(Ok(_)) => Err(unusable(format!("is missing or empty; {mend}"))),
    }
}

#[derive(Clone)]
struct Updated {
    settings: Settings,
    /// Salt's reads YAML 1.1, as kubeadm's does.
    load_yaml: LoadYaml,
    position: Position,
}

impl Updated {
    fn set(&self, config_map: &mut Json) -> Result<(), Failure> {
        let before = parse(config_map, self.load_yaml)?;
        let mut after = before.clone();
        self.settings.apply(&mut after).map_err(unusable)?;
        if after != before {
            after.sort_all_objects();
            json::merge(config_map, &json!({"data": {KEY: yaml::write(&after)}}));
        }
        Ok(())
    }

    /// In one style, so that a diff shows only what changes.
    fn show(&self, config_map: &Json) -> Result<String, Failure> {
        let mut config = parse(config_map, self.load_yaml)?;
        config.sort_all_objects();
        Ok(yaml::write(&config))
    }
}

#[async_trait]
impl State for Updated {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (stored, wanted) = (config_map(facts)?, self.clone());
        let mutator: Mutator = Arc::new(move |config_map| wanted.set(config_map));
        let Some(mutation) = Mutation::of(&id(), &stored, &mutator)? else {
            return Ok(Decision::done("kubeadm-config is up to date"));
        };
        let diff = diff::of_texts(KEY, &self.show(&stored)?, &self.show(mutation.after())?);
        let change = Change::new("would update kubeadm-config", "updated kubeadm-config");
        Ok(change.change("diff", diff).action(mutation).into())
    }

    fn claims(&self) -> Vec<Claim> {
        let claim = |(aspect, value)| Claim { thing: KEY.into(), aspect, value };
        self.settings.aspects().into_iter().map(claim).collect()
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        let stored = reader.cluster().get(&id()).await;
        let stored = stored.map_err(|error| Miss::from(error).into_diagnostic())?;
        let stored = stored.and_then(|stored| parse(&stored, self.load_yaml).ok());
        // Anything but a version that is too new may be mended by an earlier state.
        stored.as_ref().map(settings::takes_list).transpose().map(drop).map_err(|problem| {
            Diagnostic::error(Code::UnknownKubeadmVersion, unusable(problem).message)
                .at(&self.position)
        })
    }
}
