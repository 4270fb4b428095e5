//! `wait`: until objects have reached some state.

mod expectation;
mod freshness;

use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Args, Claim, Decision, Facts, Failure, Halt, Kind, LiveQuestion, Observed, Reader, Scope,
    Signature, Started, State, StateSpec, Wait,
};
use saltern_model::Diagnostic;
use saltern_transport::kube::{ClusterReader, Resource, Selector};
use serde_json::Value as Json;

use crate::json::text;
use crate::kinds::{self, Miss, Wanted};
use expectation::{Expectation, Progress};

const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_LOOK: Duration = Duration::from_secs(10);

pub fn state() -> StateSpec {
    let signature = Signature::new(
        "Waits for an object. By default: a Node or Pod is Ready, a Deployment, DaemonSet or StatefulSet has rolled out, a Job is Complete, and anything else exists. After a reboot or a restart of the kubelet, only a Ready condition reported afterwards counts. It waits through an outage of the API.",
    )
    .optional("name", Kind::Text, "The object's name. The id, by default.")
    .default("kind", Kind::Text, "Node", "Any kind that the server serves.")
    .default("namespace", Kind::Text, "default", "The namespace. Ignored for cluster-scoped kinds.")
    .optional("selector", Kind::Text, "A label selector, in place of `name`: waits for all objects that match, and there must be at least one.")
    .optional("condition", Kind::Text, "A condition in its status, such as `Available` or `DiskPressure=False`.")
    .optional("fields", Kind::Map, "Paths and the values that they must have, such as `status:phase: Bound`.")
    .flag("deleted", false, "Wait until there is no such object instead.")
    .default("timeout", Kind::Number, 300, "Seconds.");
    StateSpec::new(Wanted::declare(signature), |args, _| Ok(Box::new(Waiting::read(args)?)))
        .scope(Scope::Cluster)
}

struct Waiting {
    look: Look,
    /// None to wait for deletion.
    expectation: Option<Expectation>,
    timeout: Duration,
}

impl Waiting {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        let is_given = |key: &&str| args.flag("deleted") && args.get(key).is_some();
        if let Some(key) = ["condition", "fields"].into_iter().find(is_given) {
            let problem = args.invalid(key, format!("`deleted` and `{key}` exclude each other"));
            return Err(problem.hint("keep one of them"));
        }
        let look = Look {
            wanted: Wanted::from_args(args),
            namespace: args.required_text("namespace").into(),
            name: args.name().into(),
            selector: args.text("selector").map(String::from),
        };
        let expectation = (!args.flag("deleted")).then(|| Expectation::from_args(args));
        Ok(Self { look, expectation, timeout: args.seconds("timeout").unwrap_or_default() })
    }

    fn subject(&self) -> String {
        let Look { wanted: Wanted { kind, .. }, name, selector, .. } = &self.look;
        match selector {
            Some(selector) => format!("each {kind} with {selector}"),
            None => format!("{kind} {name}"),
        }
    }

    fn progress(&self, objects: &[Json], starts: &[(Started, bool)]) -> Progress {
        let Some(expectation) = &self.expectation else {
            let left = format!("{} still there", objects.len());
            return if objects.is_empty() { Progress::Reached } else { Progress::NotYet(left) };
        };
        if objects.is_empty() {
            return Progress::NotYet("not found".into());
        }
        let of_one = |object: &Json| {
            let stale =
                freshness::staleness(object, starts).map_or(Progress::Reached, Progress::NotYet);
            expectation.progress(object).max(stale).of(text(&object["metadata"]["name"]))
        };
        objects.iter().map(of_one).max().unwrap_or(Progress::Reached)
    }
}

#[async_trait]
impl State for Waiting {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        if facts.has_simulated() {
            facts.mark_uncertain("earlier changes may alter what it waits for");
        }
        let is_reported = ["Node", "Pod"].contains(&self.look.wanted.kind.as_str());
        let starts =
            match is_reported && self.expectation.as_ref().is_some_and(Expectation::is_readiness) {
                true => facts.live(&freshness::Starts)?,
                false => Default::default(),
            };
        let progress = match &*facts.live(&self.look)? {
            Ok(objects) => self.progress(objects, &starts),
            Err(Unseen::Unserved(why)) if !facts.has_simulated() => Progress::Hopeless(why.clone()),
            Err(Unseen::Unserved(why) | Unseen::Outage(why)) => Progress::NotYet(why.clone()),
        };
        let goal = self.expectation.as_ref().map_or("gone".into(), ToString::to_string);
        let subject = self.subject();
        match progress {
            Progress::Reached => Ok(Decision::done(format!("{subject} is {goal}"))),
            Progress::Hopeless(why) => {
                Err(Halt::refuse(format!("{subject} will not be {goal}: {why}")))
            }
            Progress::NotYet(last_seen) => {
                let what = format!("{subject} to be {goal}");
                Ok(Decision::Wait(Wait {
                    what,
                    last_seen,
                    timeout: self.timeout,
                    interval: INTERVAL,
                }))
            }
        }
    }

    async fn preflight(&self, reader: &Reader, _: &[Claim]) -> Result<(), Diagnostic> {
        kinds::require_cluster(reader.cluster()).await
    }
}

#[derive(Clone, Debug)]
struct Look {
    wanted: Wanted,
    namespace: String,
    name: String,
    selector: Option<String>,
}

enum Unseen {
    Outage(String),
    Unserved(String),
}

impl Look {
    async fn objects(&self, cluster: &ClusterReader) -> Result<Vec<Json>, Miss> {
        let resource = match self.wanted.kind.as_str() {
            "Node" if self.wanted.api_version.is_none() => Resource::NODE,
            _ => self.wanted.resolve(cluster, &[]).await?,
        };
        if self.selector.is_none() {
            let id = resource.object(&self.namespace, &self.name);
            return Ok(cluster.get(&id).await?.into_iter().collect());
        }
        let (namespace, labels) = (Some(self.namespace.clone()), self.selector.clone());
        Ok(cluster.list(&resource, &Selector { namespace, labels, fields: None }).await?)
    }
}

#[async_trait]
impl LiveQuestion for Look {
    type Answer = Result<Vec<Json>, Unseen>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        match self.objects(&reader.cluster().one_attempt(LONGEST_LOOK)).await {
            Ok(objects) => Ok(Ok(objects)),
            Err(Miss::Api(error)) if error.is_passing() => Ok(Err(Unseen::Outage(error.message))),
            Err(Miss::Api(error)) => Err(error.into()),
            Err(Miss::Unserved { problem, .. }) => Ok(Err(Unseen::Unserved(problem.to_string()))),
        }
    }
}
