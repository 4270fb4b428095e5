//! From a kind, with or without an `apiVersion`, to what the server serves.

use saltern_cluster::removed_apis;
use saltern_contract::{Args, Failure, Kind, Parameter, Signature};
use saltern_model::{Code, Diagnostic, closest, did_you_mean};
use saltern_transport::kube::{ApiError, ApiErrorKind, ClusterReader, Discovery, Resource};
use serde_json::Value as Json;

use crate::json::text;

pub const DEFINITION: &str = "CustomResourceDefinition";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub kind: String,
    pub api_version: Option<String>,
}

/// Why there is no resource to use.
pub enum Miss {
    Unserved {
        problem: Diagnostic,
        /// The name looks right and no version of the kind is served, so no such object exists.
        cannot_exist: bool,
    },
    Api(ApiError),
}

impl Wanted {
    /// Adds the arguments that go with `kind`.
    pub fn declare(signature: Signature) -> Signature {
        let about = "The API version. By default, the one that the server prefers for the kind.";
        signature.with(Parameter::new("api_version", Kind::Text, about).alias("apiVersion"))
    }

    pub fn from_args(args: &Args) -> Self {
        let api_version = args.text("api_version").map(String::from);
        Self { kind: args.required_text("kind").into(), api_version }
    }

    pub fn of(manifest: &Json) -> Self {
        let api_version = manifest["apiVersion"].as_str().map(String::from);
        Self { kind: text(&manifest["kind"]).into(), api_version }
    }

    /// The group, if it is named and not one of Kubernetes' own.
    pub fn custom_group(&self) -> Option<&str> {
        let (group, _) = self.api_version.as_ref()?.split_once('/')?;
        is_custom(group).then_some(group)
    }

    pub async fn resolve(
        &self,
        cluster: &ClusterReader,
        defined: &[Resource],
    ) -> Result<Resource, Miss> {
        Ok(first_served(cluster, std::slice::from_ref(self), defined).await?.1)
    }

    /// For a kind that is not served. Another version of it, or a kind that it may be a slip for,
    /// could still hold the object that was meant.
    fn cannot_exist(&self, known: &[&Resource]) -> bool {
        let group = self.custom_group();
        let rivals = known.iter().filter(|it| group.is_none_or(|group| it.group() == group));
        let was_removed = removed_apis::removed_by(u64::MAX, None, &self.kind).is_some();
        (self.api_version.is_some() || was_removed)
            && closest(&self.kind, rivals.map(|it| &it.kind)).is_none()
    }

    fn accepts(&self, resource: &Resource) -> bool {
        resource.kind == self.kind
            && self.api_version.as_ref().is_none_or(|version| resource.api_version == *version)
    }
}

fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// The first of `choices` that is served, and its index. The kinds in `defined` count as served.
pub async fn first_served(
    cluster: &ClusterReader,
    choices: &[Wanted],
    defined: &[Resource],
) -> Result<(usize, Resource), Miss> {
    if let Some(found) = search(cluster, choices, defined).await? {
        return Ok(found);
    }
    cluster.forget_discovery().await;
    match search(cluster, choices, defined).await? {
        Some(found) => Ok(found),
        None => Err(explain(cluster, choices, defined).await?),
    }
}

async fn search(
    cluster: &ClusterReader,
    choices: &[Wanted],
    defined: &[Resource],
) -> Result<Option<(usize, Resource)>, Miss> {
    for (index, wanted) in choices.iter().enumerate() {
        let served = match &wanted.api_version {
            Some(version) => cluster.discover_version(version).await?,
            None => preferred(&*cluster.discover().await?, &wanted.kind)?,
        };
        if let Some(resource) = served.iter().chain(defined).find(|it| wanted.accepts(it)) {
            return Ok(Some((index, resource.clone())));
        }
    }
    Ok(None)
}

/// The versions of a kind, best first. Kubernetes' own groups come before any that reuse the name.
fn preferred(discovery: &Discovery, kind: &str) -> Result<Vec<Resource>, Miss> {
    let mut served: Vec<_> =
        discovery.resources.iter().filter(|it| it.kind == kind).cloned().collect();
    served.sort_by_key(|resource| is_custom(resource.group()));
    let Some(best) = served.first() else { return Ok(served) };
    // Another group's kind of the same name, or a worse version, must not stand in for it.
    let hides_better = |version: &str| {
        let group = version.split_once('/').map_or("", |(group, _)| group);
        group == best.group() || (group.is_empty() && is_custom(best.group()))
    };
    if let Some((_, error)) = discovery.broken.iter().find(|(version, _)| hides_better(version)) {
        return Err(error.clone().into());
    }
    if is_custom(best.group()) && served.iter().any(|other| other.group() != best.group()) {
        let message = format!("several groups serve a kind `{kind}`: {}", versions(&served));
        let problem = Diagnostic::error(Code::AmbiguousKind, message).hint("add its `apiVersion`");
        return Err(Miss::Unserved { problem, cannot_exist: false });
    }
    Ok(served)
}

fn versions(resources: &[Resource]) -> String {
    resources.iter().map(|resource| &*resource.api_version).collect::<Vec<_>>().join(", ")
}

async fn explain(
    cluster: &ClusterReader,
    choices: &[Wanted],
    defined: &[Resource],
) -> Result<Miss, ApiError> {
    let discovery = cluster.discover().await?;
    let known: Vec<_> = discovery.resources.iter().chain(defined).collect();
    let kind = choices.first().map_or("", |wanted| &wanted.kind);
    let server = format!("{} ({})", cluster.server().await?, cluster.version().await?);
    let mut message = format!("{server} does not serve {kind}");
    let asked: Vec<_> = choices.iter().filter_map(|it| it.api_version.as_deref()).collect();
    if !asked.is_empty() {
        message += &format!(" in {}", asked.join(" or "));
    }
    let others: Vec<_> = known.iter().copied().filter(|it| it.kind == kind).cloned().collect();
    let hint = if others.is_empty() {
        advise_on_unknown(kind, &discovery)
    } else {
        message += &format!("; it serves it in {}", versions(&others));
        "use that `apiVersion` and its fields, leave `apiVersion` out, or list both in `first_served`".into()
    };
    let problem = Diagnostic::error(Code::KindNotServed, message).hint(hint);
    Ok(Miss::Unserved { problem, cannot_exist: choices.iter().all(|it| it.cannot_exist(&known)) })
}

fn advise_on_unknown(kind: &str, discovery: &Discovery) -> String {
    if let Some(removal) = removed_apis::removed_by(u64::MAX, None, kind) {
        return format!("{removal}, and nothing replaces it");
    }
    did_you_mean(kind, discovery.resources.iter().map(|it| &it.kind)).unwrap_or_else(|| {
        let silent =
            |(version, _): &(String, _)| format!("; it may be in {version}, which did not answer");
        let caveats: String = discovery.broken.iter().map(silent).collect();
        format!("for a custom resource, put its {DEFINITION} in an earlier state{caveats}")
    })
}

impl Miss {
    pub fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Unserved { problem, .. } => problem,
            Self::Api(error)
                if matches!(error.kind, ApiErrorKind::Invalid | ApiErrorKind::NotSaved) =>
            {
                Diagnostic::error(Code::NoCluster, error.message)
            }
            Self::Api(error) => Diagnostic::error(Code::ClusterUnreachable, error.message),
        }
    }
}

impl From<ApiError> for Miss {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Unserved { problem, .. } => Self::new(problem.to_string()),
            Miss::Api(error) => error.into(),
        }
    }
}

/// The preflight of a state whose kind every server has: is there a cluster to talk to at all?
pub async fn require_cluster(cluster: &ClusterReader) -> Result<(), Diagnostic> {
    cluster.server().await.map(drop).map_err(|error| Miss::from(error).into_diagnostic())
}
