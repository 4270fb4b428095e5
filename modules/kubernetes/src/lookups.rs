//! What templates may ask of the cluster.

use async_trait::async_trait;
use saltern_contract::{
    Args, Facts, Failure, FunctionSpec, Kind, LiveQuestion, Observed, Reader, Signature,
};
use saltern_model::Value;
use saltern_transport::kube::{Resource, Selector};
use serde_json::Value as Json;

use crate::kinds::Wanted;
use crate::simulated::{self, Simulated};
use crate::{diff, json};

const SELECTOR: &str = "A label selector, such as `app=web,tier!=db`.";

fn with_object_options(signature: Signature) -> Signature {
    let about = "Return a Secret's values. Whatever they are rendered into may then show them.";
    Wanted::declare(signature).flag("reveal", false, about)
}

pub fn get() -> FunctionSpec {
    let signature = Signature::new("One object, or None if it does not exist.")
        .required("kind", Kind::Text, "Such as `ConfigMap`.")
        .required("name", Kind::Text, "The object's name.")
        .default(
            "namespace",
            Kind::Text,
            "default",
            "The namespace. Ignored for cluster-scoped kinds.",
        );
    FunctionSpec::lookup(with_object_options(signature), |args, facts| {
        let id = resource(args, facts)?.object(args.required_text("namespace"), args.name());
        Ok(simulated::current(facts, &id)?.map(|object| for_template(object, args)).into())
    })
}

pub fn list() -> FunctionSpec {
    let signature = Signature::new("The objects of a kind that the server has now.")
        .required("kind", Kind::Text, "Such as `Pod`.")
        .optional("namespace", Kind::Text, "The namespace. By default, all namespaces.")
        .optional("selector", Kind::Text, SELECTOR)
        .optional("field_selector", Kind::Text, "Such as `spec.nodeName=w1`.");
    FunctionSpec::lookup(with_object_options(signature), |args, facts| {
        let objects = listed(resource(args, facts)?, args, facts)?;
        Ok(Value::list(objects.into_iter().map(|object| for_template(object, args))))
    })
}

pub fn nodes() -> FunctionSpec {
    let signature =
        Signature::new("The names of the Nodes.").optional("selector", Kind::Text, SELECTOR);
    FunctionSpec::lookup(signature, |args, facts| {
        let nodes = listed(Resource::NODE, args, facts)?;
        Ok(Value::list(nodes.iter().map(|node| json::text(&node["metadata"]["name"]))))
    })
}

pub fn version() -> FunctionSpec {
    FunctionSpec::lookup(
        Signature::new("The API server's version, such as `v1.34.3`."),
        |_, facts| Ok(facts.live(&ServerVersion)?.as_str().into()),
    )
}

pub fn api_versions() -> FunctionSpec {
    let signature =
        Signature::new("The versions in which a kind is served, best first; empty if it is not.")
            .required("kind", Kind::Text, "Such as `Ingress`.");
    FunctionSpec::lookup(signature, |args, facts| {
        Ok(Value::list(facts.live(&Versions(args.required_text("kind").into()))?.iter()))
    })
}

fn resource(args: &Args, facts: &Facts) -> Observed<Resource> {
    let question =
        Resolve { wanted: Wanted::from_args(args), defined: Simulated::of(facts).kinds() };
    Ok(Resource::clone(&*facts.live(&question)?))
}

fn listed(resource: Resource, args: &Args, facts: &Facts) -> Observed<Vec<Json>> {
    let given = |key| args.text_if_declared(key).map(String::from);
    let (namespace, labels, fields) =
        (given("namespace"), given("selector"), given("field_selector"));
    if !Simulated::of(facts).is_empty() {
        facts
            .mark_uncertain("the list does not include the changes that earlier states would make");
    }
    Ok(facts.live(&List(resource, Selector { namespace, labels, fields }))?.to_vec())
}

fn for_template(mut object: Json, args: &Args) -> Value {
    json::remove(&mut object, &["metadata", "managedFields"]);
    if args.flag("reveal") { object } else { diff::hide_secret(object, None) }.into()
}

#[derive(Clone, Debug)]
struct Resolve {
    wanted: Wanted,
    defined: Vec<Resource>,
}

#[async_trait]
impl LiveQuestion for Resolve {
    type Answer = Resource;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Resource, Failure> {
        Ok(self.wanted.resolve(reader.cluster(), &self.defined).await?)
    }
}

#[derive(Clone, Debug)]
struct List(Resource, Selector);

#[async_trait]
impl LiveQuestion for List {
    type Answer = Vec<Json>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<Json>, Failure> {
        match reader.cluster().list(&self.0, &self.1).await {
            // A dry run knows of kinds that the server does not have yet.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            other => Ok(other?),
        }
    }
}

#[derive(Clone, Debug)]
struct ServerVersion;

#[async_trait]
impl LiveQuestion for ServerVersion {
    type Answer = String;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<String, Failure> {
        Ok(reader.cluster().version().await?)
    }
}

#[derive(Clone, Debug)]
struct Versions(String);

#[async_trait]
impl LiveQuestion for Versions {
    type Answer = Vec<String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<String>, Failure> {
        let discovery = reader.cluster().discover().await?;
        let served = discovery.resources.iter().filter(|resource| resource.kind == self.0);
        Ok(served.map(|resource| resource.api_version.to_string()).collect())
    }
}
