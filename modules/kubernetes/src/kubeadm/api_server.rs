//! A host's own API server, asked past any load balancer.

use std::time::Duration;

use async_trait::async_trait;
use saltern_cluster::node::version_of;
use saltern_contract::{
    Args, Facts, Failure, Findings, Kind, LiveQuestion, Observed, Reader, Scope, Signature,
    StateSpec,
};
use saltern_transport::kube::ClusterReader;
use semver::Version;

use super::installation::Inspect;
use super::leaders::are_leading;
use crate::check;
use crate::{health, removed_apis};

const LONGEST_LOOK: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub fn api_ready() -> StateSpec {
    let signature = Signature::new(
        "Checks that the host's own API server answers `/readyz`, several times in a row. `/healthz` and a load balancer both go on answering while a server shuts down.",
    )
    .optional("version", Kind::Text, "The version that it, and the manifests of the controller manager and scheduler, must have.")
    .flag("leaders", false, "The cluster's controller manager and scheduler must also have elected a leader.")
    .default("times", Kind::Int, 5, "How many successful answers in a row are needed, a second apart.");
    check::spec(signature, Scope::Host, look_at_readiness)
}

fn look_at_readiness(args: &Args, facts: &Facts) -> Observed<Findings> {
    let host = facts.host(&Inspect)?;
    let version = args.get("version").map(|_| check::target(args)).transpose()?;
    let has_simulated = |component: &&String| {
        let written = host.manifests.get(*component).and_then(|manifest| manifest.version());
        *component != "etcd" && version.is_some() && written.is_some() && written != version
    };
    if let Some(component) = host.manifests.keys().find(has_simulated) {
        let problem = format!("the manifest of {component} has another version");
        return Ok(Findings::default().problems([problem]));
    }
    let (url, times) = (host.api_url()?, args.int("times").unwrap_or(1).max(1));
    let fine = Findings::fine(format!("{url} is ready"));
    Ok(fine.problems(Option::clone(&*facts.live(&ReadinessProbe {
        url,
        version,
        times,
        leaders: args.flag("leaders"),
    })?)))
}

/// What is wrong with any of several answers in a row.
#[derive(Clone, Debug)]
struct ReadinessProbe {
    url: String,
    version: Option<Version>,
    times: i128,
    leaders: bool,
}

impl ReadinessProbe {
    async fn look(&self, server: &ClusterReader) -> Result<(), String> {
        let unready = |said: &str| format!("not ready: {}", health::unready_checks(said));
        server.get_text("/readyz").await.map_err(|error| unready(&error.message))?;
        let running = server.version().await.map_err(|error| error.message)?;
        match self.version.is_none() || version_of(&running) == self.version {
            true => Ok(()),
            false => Err(format!("still at {running}")),
        }
    }
}

#[async_trait]
impl LiveQuestion for ReadinessProbe {
    type Answer = Option<String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Option<String>, Failure> {
        let version = self.version.as_ref().map_or("any version".into(), Version::to_string);
        let leaders = if self.leaders { ", with leaders" } else { "" };
        let name = format!("ready {} at {version}{leaders}", self.url);
        reader.observations().answer(&name, self.fault(reader)).await
    }
}

impl ReadinessProbe {
    async fn fault(&self, reader: &Reader) -> Result<Option<String>, Failure> {
        let server = reader.api_server(&self.url)?.one_attempt(LONGEST_LOOK);
        for look in 1..=self.times {
            if let Err(fault) = self.look(&server).await {
                return Ok(Some(format!("the API server at {} is {fault}", self.url)));
            }
            if look < self.times {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        }
        if !self.leaders {
            return Ok(None);
        }
        // The first renewal may be the takeover, after which the controllers still have to start.
        let leading = async {
            are_leading(reader.cluster()).await?;
            are_leading(reader.cluster()).await
        };
        Ok(leading.await.err())
    }
}

pub fn removed_apis_unrequested() -> StateSpec {
    let signature = Signature::new(
        "Checks that, since it started, no client has asked the host's own API server for an API that a version removes.",
    );
    check::spec(check::with_version(signature), Scope::Host, look_at_requests)
}

fn look_at_requests(args: &Args, facts: &Facts) -> Observed<Findings> {
    let (minor, url) = (check::target(args)?.minor, facts.host(&Inspect)?.api_url()?);
    let found =
        Findings::fine(format!("{url} has had no request for an API that is gone in 1.{minor}"));
    Ok(match &*facts.live(&Requested { url, minor })? {
        Ok(apis) => found.problems(apis.iter().map(|api| {
            format!("a client has asked for {api}; to find the client, search the audit log for k8s.io/deprecated")
        })),
        Err(cause) => Findings::unchecked("whether removed APIs are in use", cause),
    })
}

#[derive(Clone, Debug)]
struct Requested {
    url: String,
    minor: u64,
}

#[async_trait]
impl LiveQuestion for Requested {
    type Answer = Result<Vec<String>, String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        let live = async {
            let metrics = reader.api_server(&self.url)?.get_text("/metrics").await;
            Ok(metrics
                .map(|text| removed_apis::requested(&text, self.minor))
                .map_err(|it| it.message))
        };
        let name = format!("requested {} of what 1.{} removes", self.url, self.minor);
        reader.observations().answer(&name, live).await
    }
}
