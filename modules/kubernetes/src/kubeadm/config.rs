//! The configuration that kubeadm stores: its own, and the kubelets'.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_contract::{
    Change, Claim, Context, Decision, Facts, Failure, FunctionSpec, Kind, Observed, Reader, Scope,
    Signature, State, StateSpec,
};
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_transport::kube::{ObjectId, Resource};
use serde_json::{Value as Json, json};

use super::settings::{self, Settings};
use crate::kinds::Miss;
use crate::mutation::{Mutation, Mutator};
use crate::{diff, json, simulated, yaml};

/// A YAML document under a key of a ConfigMap in `kube-system`.
#[derive(Clone, Copy)]
struct Document {
    config_map: &'static str,
    key: &'static str,
    kind: &'static str,
}

const CLUSTER: Document = Document {
    config_map: "kubeadm-config",
    key: "ClusterConfiguration",
    kind: "ClusterConfiguration",
};
const KUBELET: Document =
    Document { config_map: "kubelet-config", key: "kubelet", kind: "KubeletConfiguration" };

type LoadYaml = fn(&str) -> Result<Value, String>;

pub fn config_updated() -> StateSpec {
    let signature = Signature::new(
        "Sets these settings in the ClusterConfiguration in `kubeadm-config`, keeping its API version and all other settings. A running component gets them when kubeadm next writes its manifest.",
    )
    .optional("set", Kind::Map, "Merged into the ClusterConfiguration. Null removes a key, and a list replaces the old one.")
    .optional("extra_args", Kind::Map, "For each component (`apiServer`, `controllerManager`, `scheduler`, `etcd`), a map of flags to values. Null removes a flag, and from v1beta4 a list repeats it.");
    StateSpec::new(signature, |args, context| {
        Ok(Box::new(Updated::new(CLUSTER, Settings::read(args)?, context)))
    })
    .scope(Scope::Cluster)
}

pub fn kubelet_config_updated() -> StateSpec {
    let signature = Signature::new(
        "Sets these settings in the cluster's stored KubeletConfiguration, keeping all others. A kubelet gets them when kubeadm next writes its file.",
    )
    .required("set", Kind::Map, "Merged into the KubeletConfiguration. Null removes a key, and a list replaces the old one.");
    StateSpec::new(signature, |args, context| {
        let set = args.get("set").map_or(json!({}), json::from_yaml);
        Ok(Box::new(Updated::new(KUBELET, Settings::merging(set), context)))
    })
    .scope(Scope::Cluster)
}

pub fn lookup() -> FunctionSpec {
    FunctionSpec::lookup(
        Signature::new(
            "The ClusterConfiguration in `kubeadm-config`, in the API version it is stored in.",
        ),
        |_, facts| Ok(stored(facts)?.into()),
    )
}

pub fn stored(facts: &Facts) -> Observed<Json> {
    CLUSTER.stored(facts)
}

pub fn stored_kubelet(facts: &Facts) -> Observed<Json> {
    KUBELET.stored(facts)
}

impl Document {
    fn stored(self, facts: &Facts) -> Observed<Json> {
        let load_yaml = |text: &str| serde_yaml::from_str(text).map_err(|error| error.to_string());
        Ok(self.parse(&self.object(facts)?, load_yaml)?)
    }

    fn id(self) -> ObjectId {
        Resource::CONFIG_MAP.object("kube-system", self.config_map)
    }

    fn object(self, facts: &Facts) -> Observed<Json> {
        let id = self.id();
        let missing =
            || Failure::new(format!("there is no {id}; check that kubeadm built this cluster"));
        Ok(simulated::current(facts, &id)?.ok_or_else(missing)?)
    }

    /// `problem` follows "it".
    fn unusable(self, problem: String) -> Failure {
        Failure::new(format!("the {} in {} {problem}", self.kind, self.id()))
    }

    fn parse(self, object: &Json, load_yaml: LoadYaml) -> Result<Json, Failure> {
        let fix =
            format!("fix it with `kubectl -n kube-system edit configmap {}`", self.config_map);
        match object["data"][self.key].as_str().map(load_yaml) {
            Some(Ok(config @ Value::Map(_))) => Ok(json::from_yaml(&config)),
            Some(Err(problem)) => {
                Err(self.unusable(format!("is not valid YAML: {problem}; {fix}")))
            }
            None | Some(Ok(_)) => Err(self.unusable(format!("is missing or empty; {fix}"))),
        }
    }
}

#[derive(Clone)]
struct Updated {
    document: Document,
    settings: Settings,
    /// Salt's reads YAML 1.1, as kubeadm's does.
    load_yaml: LoadYaml,
    position: Position,
}

impl Updated {
    fn new(document: Document, settings: Settings, context: &Context) -> Self {
        let position = context.state.function_position.clone();
        Self { document, settings, load_yaml: context.load_yaml, position }
    }

    fn set(&self, config_map: &mut Json) -> Result<(), Failure> {
        let before = self.document.parse(config_map, self.load_yaml)?;
        let mut after = before.clone();
        self.settings.apply(&mut after).map_err(|it| self.document.unusable(it))?;
        if after != before {
            after.sort_all_objects();
            json::merge(config_map, &json!({"data": {self.document.key: yaml::write(&after)}}));
        }
        Ok(())
    }

    /// In one style, so that a diff shows only what changes.
    fn show(&self, config_map: &Json) -> Result<String, Failure> {
        let mut config = self.document.parse(config_map, self.load_yaml)?;
        config.sort_all_objects();
        Ok(yaml::write(&config))
    }
}

#[async_trait]
impl State for Updated {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let Document { config_map: name, kind, .. } = self.document;
        let (stored, wanted) = (self.document.object(facts)?, self.clone());
        let mutator: Mutator = Arc::new(move |config_map| wanted.set(config_map));
        let Some(mutation) = Mutation::of(&self.document.id(), &stored, &mutator)? else {
            return Ok(Decision::done(format!("{name} is up to date")));
        };
        let diff = diff::of_texts(kind, &self.show(&stored)?, &self.show(mutation.after())?);
        let change = Change::new(format!("would update {name}"), format!("updated {name}"));
        Ok(change.change("diff", diff).action(mutation).into())
    }

    fn claims(&self) -> Vec<Claim> {
        let claim = |(aspect, value)| Claim { thing: self.document.kind.into(), aspect, value };
        self.settings.aspects().into_iter().map(claim).collect()
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        let stored = reader.cluster().get(&self.document.id()).await;
        let stored = stored.map_err(|error| Miss::from(error).into_diagnostic())?;
        let stored = stored.and_then(|stored| self.document.parse(&stored, self.load_yaml).ok());
        let stored = stored.filter(|_| self.document.kind == CLUSTER.kind);
        // Anything but a version that is too new may be fixed by an earlier state.
        stored.as_ref().map(settings::takes_list).transpose().map(drop).map_err(|problem| {
            Diagnostic::error(Code::UnknownKubeadmVersion, self.document.unusable(problem).message)
                .at(&self.position)
        })
    }
}
