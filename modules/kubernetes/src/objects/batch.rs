//! The objects of one state, and what all three states do with them alike.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use saltern_contract::{Args, Claim, Context, Kind, Manifest, Signature};
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_transport::kube::{ClusterReader, Resource};
use serde_json::{Value as Json, json};

use super::document::{Defaults, Document};
use super::source;
use crate::kinds::{self, Miss, Wanted};
use crate::{diff, yaml};

const WAYS: [&str; 4] = ["manifest", "source", "first_served", "kind"];
const DEFINES: &str = "definition";

/// In the order in which they are made. It prints as their names alone.
#[derive(Clone)]
pub struct Batch {
    pub documents: Arc<[Document]>,
    checks_kinds_first: bool,
}

impl Batch {
    pub fn declare(about: &str) -> Signature {
        Signature::new(about)
            .optional("name", Kind::Text, "The object's name, where an inline manifest has none. The id, by default.")
            .optional("manifest", Kind::Map, "One object. Without `apiVersion`, the version that the server prefers for the kind.")
            .optional("source", Kind::Text, "A `salt://` file of one or more YAML documents.")
            .optional("first_served", Kind::list_of(Kind::Map), "One manifest for each `apiVersion`, best first, for a kind whose schema differs between versions. The first that the server serves is used.")
            .optional("namespace", Kind::Text, "The namespace for objects that specify none. If not given, `default`, whatever the kubeconfig says.")
            .default("template", Kind::Any, "jinja", "How `source` is rendered: `jinja` or `none`.")
            .optional("context", Kind::Map, "Variables for the template.")
            .optional("defaults", Kind::Map, "Variables for the template, which `context` overrides.")
            .flag("check_served", true, "Check before the run starts that the API answers and serves the kind. Turn it off if an earlier command starts the API server or installs the kind.")
    }

    /// For the states that need no more of an object than its kind and name.
    pub fn declare_kind(signature: Signature) -> Signature {
        Wanted::declare(signature.optional(
            "kind",
            Kind::Text,
            "With `name`, identifies the object in place of a manifest.",
        ))
    }

    pub fn read(args: &Args, context: &Context) -> Result<Self, Vec<Diagnostic>> {
        let way = way(args, &context.state.function)?;
        let name = (way != "source").then(|| args.name());
        let defaults = Defaults { name, namespace: args.text("namespace") };
        let (mut documents, mut problems) = (Vec::<Document>::new(), Vec::new());
        for (alternatives, position) in written(way, args, context)? {
            match Document::new(&alternatives, position, defaults) {
                Ok(document) => documents.push(document),
                Err(problem) => problems.push(problem),
            }
        }
        problems.extend(repeats(&documents));
        if !problems.is_empty() {
            return Err(problems);
        }
        documents.sort_by_key(Document::rank);
        Ok(Self { documents: documents.into(), checks_kinds_first: args.flag("check_served") })
    }

    /// That each object exists or not, and the kinds that those that exist define.
    pub fn claims(&self, exist: bool) -> Vec<Claim> {
        let mut claims = Vec::new();
        for document in self.documents.iter() {
            let claim = |aspect: &str, value| Claim {
                thing: document.label(),
                aspect: aspect.into(),
                value,
            };
            claims.push(claim("existence", exist.into()));
            if exist && document.first()["kind"] == kinds::DEFINITION {
                claims.push(claim(DEFINES, outline(document.first()).into()));
            }
        }
        claims
    }

    pub fn manifests(&self) -> Vec<Manifest> {
        let show = |manifest: &Json| yaml::write(&diff::hide_secret(manifest.clone(), None));
        let manifest = |document: &Document| Manifest {
            alternatives: document.alternatives.iter().cloned().map(Value::from).collect(),
            shown: document.alternatives.iter().map(show).collect::<Vec<_>>().join("---\n"),
            position: document.position.clone(),
        };
        self.documents.iter().map(manifest).collect()
    }

    /// Refuses a kind that is neither served nor defined by this state or an earlier one.
    pub async fn preflight(
        &self,
        cluster: &ClusterReader,
        earlier: &[Claim],
        must_be_served: bool,
    ) -> Result<(), Diagnostic> {
        if !self.checks_kinds_first {
            return Ok(());
        }
        let own = self.claims(true);
        let definitions = earlier.iter().chain(&own).filter(|claim| claim.aspect == DEFINES);
        let defined: Vec<_> =
            definitions.flat_map(|it| Resource::defined_by(&it.value.to_json())).collect();
        for document in self.documents.iter() {
            match document.locate(cluster, &defined).await {
                Ok(_) => {}
                Err(Miss::Unserved { cannot_exist: true, .. }) if !must_be_served => {}
                Err(miss) => return Err(miss.into_diagnostic().at(&document.position)),
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.documents.iter().map(Document::label)).finish()
    }
}

/// Stands for a value in a claim, which messages show. Its key lasts one run, so it tells nothing
/// of a Secret.
pub fn fingerprint(value: &Json) -> Value {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut value = value.clone();
    value.sort_all_objects();
    format!("fingerprint {:016x}", KEY.hash_one(value.to_string())).into()
}

/// A definition less its schemas, which are large.
fn outline(definition: &Json) -> Json {
    let mut spec = definition["spec"].clone();
    crate::json::remove(&mut spec, &["validation"]);
    for version in spec.get_mut("versions").and_then(Json::as_array_mut).into_iter().flatten() {
        crate::json::remove(version, &["schema"]);
    }
    json!({"kind": kinds::DEFINITION, "spec": spec})
}

fn way(args: &Args, function: &str) -> Result<&'static str, Diagnostic> {
    let given: Vec<_> =
        WAYS.into_iter().filter(|way| args.get_if_declared(way).is_some()).collect();
    let way = match given.as_slice() {
        [way] => *way,
        [] => {
            let problem = args.invalid("manifest", format!("`{function}` is not given an object"));
            return Err(problem.hint("add `manifest`, `source` or `first_served`"));
        }
        [one, other, ..] => {
            let problem = args.invalid(other, format!("`{one}` and `{other}` exclude each other"));
            return Err(problem.hint("keep one of them"));
        }
    };
    let companions =
        [("api_version", "kind"), ("patch", "kind"), ("context", "source"), ("defaults", "source")];
    match companions
        .iter()
        .find(|(key, needed)| args.get_if_declared(key).is_some() && way != *needed)
    {
        Some((key, needed)) => Err(args
            .invalid(key, format!("`{key}` goes with `{needed}`, not with `{way}`"))
            .hint(format!("move that setting into `{way}`"))),
        None => Ok(way),
    }
}

type Written = Vec<(Vec<Value>, Position)>;

fn written(way: &str, args: &Args, context: &Context) -> Result<Written, Diagnostic> {
    let position = args.position(way).clone();
    let documents = match way {
        "source" => source::load(args, context)?,
        "first_served" => return Ok(vec![(alternatives(args)?, position)]),
        "kind" => {
            let mut manifest = args.get_if_declared("patch").cloned().unwrap_or_default();
            manifest.merge(Value::map([("kind", args.required_text("kind"))]));
            manifest.merge(Value::map(args.text("api_version").map(|it| ("apiVersion", it))));
            vec![(manifest, position)]
        }
        _ => vec![(args.get_if_declared(way).cloned().unwrap_or_default(), position)],
    };
    let unpack = |(document, position): (Value, Position)| {
        objects_in(document).into_iter().map(move |object| (vec![object], position.clone()))
    };
    Ok(documents.into_iter().flat_map(unpack).collect())
}

/// The items of a `List`, or of a typed one such as `ConfigMapList`, whose items may leave their
/// type out.
fn objects_in(document: Value) -> Vec<Value> {
    let kind = document.get("kind").and_then(Value::as_str).and_then(|it| it.strip_suffix("List"));
    let Some((kind, items)) = kind.zip(document.get("items")) else { return vec![document] };
    let typed = |item: &Value| {
        let version = document.get("apiVersion").map(|it| ("apiVersion", it.clone()));
        let mut object = Value::map(version.into_iter().chain([("kind", kind.into())]));
        object.merge(item.clone());
        if kind.is_empty() || item.get("kind").is_some() { item.clone() } else { object }
    };
    items.items().iter().map(typed).flat_map(objects_in).collect()
}

fn alternatives(args: &Args) -> Result<Vec<Value>, Diagnostic> {
    let manifests = args.list("first_served");
    let kind = manifests.first().map(|first| first.get("kind"));
    let fits = |it: &Value| it.get("apiVersion").is_some() && Some(it.get("kind")) == kind;
    if manifests.is_empty() || !manifests.iter().all(fits) {
        let message = "`first_served` needs manifests of one `kind`, each with an `apiVersion`";
        return Err(args.invalid("first_served", message).hint("list them best first"));
    }
    Ok(manifests.to_vec())
}

/// Each would undo the other on every run.
fn repeats(documents: &[Document]) -> Vec<Diagnostic> {
    let mut seen = std::collections::HashSet::new();
    let repeated = documents.iter().filter(|document| !seen.insert(document.label()));
    let problem = |document: &Document| {
        Diagnostic::error(Code::DuplicateObject, format!("{} is given twice", document.label()))
            .at(&document.position)
            .hint("merge the two documents, or rename one")
    };
    repeated.map(problem).collect()
}

/// For a comment: the first few names, and how many more there are.
pub fn summary(names: &[String]) -> String {
    const MOST: usize = 4;
    match names.split_at_checked(MOST) {
        _ if names.is_empty() => "no objects".into(),
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
