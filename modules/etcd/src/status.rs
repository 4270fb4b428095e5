//! The cluster as its members report it just now.

use async_trait::async_trait;
use futures::future::join_all;
use saltern_cluster::quorum::Votes;
use saltern_contract::{Failure, LiveQuestion, Reader};
use serde::Deserialize;

use crate::client::{Access, CallError, Client};
use crate::member::{Id, Member};
use crate::url::Url;

#[derive(Clone, Debug)]
pub struct ClusterStatus {
    pub cluster: Id,
    pub members: Vec<Member>,
    /// The endpoints' first, in the order given.
    pub reports: Vec<Report>,
    silent: Vec<(Url, CallError)>,
}

/// What one URL said of itself.
#[derive(Clone, Debug)]
pub struct Report {
    pub url: Url,
    pub status: EndpointStatus,
    /// Why it is not healthy, if that was asked.
    health_problem: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct EndpointStatus {
    pub header: Header,
    #[serde(default)]
    pub version: String,
    pub leader: Option<Id>,
    #[serde(default, rename = "isLearner")]
    pub is_learner: bool,
    #[serde(default)]
    pub errors: Vec<String>,
    /// In bytes.
    #[serde(default, rename = "dbSize")]
    pub size: Count,
    #[serde(default, rename = "dbSizeInUse")]
    pub size_in_use: Count,
}

/// The gateway writes a 64-bit number as text.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Count(pub u64);

impl TryFrom<String> for Count {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Header {
    pub cluster_id: Id,
    pub member_id: Id,
    #[serde(default)]
    pub revision: Count,
}

/// How much is asked. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Endpoints,
    Members,
    Health,
}

#[derive(Clone, Debug)]
pub struct StatusQuery {
    pub access: Access,
    pub depth: Depth,
}

/// Nothing answered, for a reason that may pass.
#[derive(Clone, Debug)]
pub struct Unreachable(pub String);

impl From<Unreachable> for Failure {
    fn from(Unreachable(causes): Unreachable) -> Self {
        Self::new(format!("{causes}; start etcd, or list another member under `endpoints`"))
    }
}

#[async_trait]
impl LiveQuestion for StatusQuery {
    type Answer = Result<ClusterStatus, Unreachable>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        self.ask_with(&Client::new(reader, &self.access).await?).await
    }
}

impl StatusQuery {
    pub async fn ask_with(
        &self,
        client: &Client<'_>,
    ) -> Result<Result<ClusterStatus, Unreachable>, Failure> {
        let (members, reports, silent) = (Vec::new(), Vec::new(), Vec::new());
        let mut status = ClusterStatus { cluster: Id::default(), members, reports, silent };
        status.visit(client, self.access.endpoints.clone(), self.depth).await?;
        if !status.list_members(client).await? {
            return status.silence().map(Err);
        }
        if self.depth >= Depth::Members {
            let unheard = status.members.iter().filter(|member| status.report(member.id).is_none());
            let urls = unheard.flat_map(Member::clients);
            let urls = urls.filter(|url| !self.access.endpoints.contains(url)).collect();
            let heard_leader = status.leader().is_some();
            status.visit(client, urls, self.depth).await?;
            if !heard_leader && status.leader().is_some() {
                status.list_members(client).await?;
            }
        }
        Ok(Ok(status))
    }
}

impl ClusterStatus {
    pub fn member(&self, id: Id) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    pub fn report(&self, id: Id) -> Option<&Report> {
        self.reports.iter().find(|report| report.id() == id)
    }

    pub fn leader(&self) -> Option<&Report> {
        self.reports.iter().find(|report| report.status.leader == Some(report.id()))
    }

    pub fn is_up(&self, id: Id) -> bool {
        self.report(id).is_some_and(Report::follows_a_leader)
    }

    pub fn voters(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| !member.is_learner)
    }

    pub fn votes(&self) -> Votes {
        let up = self.voters().filter(|member| self.is_up(member.id)).count();
        Votes { voters: self.voters().count(), up }
    }

    /// What is wrong with a member, as a sentence about it.
    pub fn fault(&self, member: &Member) -> Option<String> {
        let cause = match self.report(member.id) {
            Some(report) if !report.follows_a_leader() => "has no leader".to_owned(),
            Some(report) => format!("is unhealthy: {}", report.health_problem.as_ref()?),
            None if !member.has_started() => "has never started".to_owned(),
            None => {
                let is_its = |url: &Url| member.clients().any(|client| client == *url);
                match self.silent.iter().find(|(url, _)| is_its(url)) {
                    Some((url, error)) => format!("does not answer at {url}: {error}"),
                    None => format!("does not answer at {}", member.client_urls.join(" ")),
                }
            }
        };
        Some(format!("{member} {cause}"))
    }

    pub fn faults(&self) -> Vec<String> {
        self.members.iter().filter_map(|member| self.fault(member)).collect()
    }

    pub fn roll_call(&self) -> String {
        self.members.iter().map(Member::to_string).collect::<Vec<_>>().join(", ")
    }

    async fn visit(&mut self, client: &Client<'_>, urls: Vec<Url>, depth: Depth) -> Visited {
        let reports = join_all(urls.iter().map(|url| Report::fetch(client, url, depth))).await;
        for (url, report) in urls.into_iter().zip(reports) {
            match report {
                Ok(report) => self.admit(report)?,
                Err(error) => self.note_silent(url, error)?,
            }
        }
        Ok(())
    }

    fn admit(&mut self, report: Report) -> Visited {
        let cluster = report.status.header.cluster_id;
        if let Some(first) = self.reports.first().filter(|_| cluster != self.cluster) {
            return Err(Failure::new(format!(
                "the endpoints belong to two etcd clusters: {} has cluster id {}, and {} has cluster id \
                 {cluster}; find out which holds your data, then stop the other or correct \
                 `endpoints`",
                first.url, self.cluster, report.url
            )));
        }
        self.cluster = cluster;
        self.reports.push(report);
        Ok(())
    }

    fn note_silent(&mut self, url: Url, error: CallError) -> Visited {
        if let CallError::HostLost(failure) = error {
            return Err(failure);
        }
        self.silent.push((url, error));
        Ok(())
    }

    /// From the leader if possible, since a member that is cut off keeps an old list.
    async fn list_members(&mut self, client: &Client<'_>) -> Result<bool, Failure> {
        #[derive(Deserialize)]
        struct List {
            members: Vec<Member>,
        }
        let mut reports = self.reports.clone();
        reports
            .sort_by_key(|each| (each.status.leader != Some(each.id()), !each.follows_a_leader()));
        for Report { url, status, .. } in reports {
            match client.read::<List>(&url, "cluster/member/list").await {
                Ok(list) => {
                    self.members = list.members;
                    return Ok(true);
                }
                Err(CallError::Passing(_) | CallError::Lasting(_)) if status.is_learner => {
                    let cause = "it is a learner, which does not list the members; put a voting \
                                 member under `endpoints`";
                    self.note_silent(url, CallError::Lasting(cause.into()))?;
                }
                Err(error) => self.note_silent(url, error)?,
            }
        }
        Ok(false)
    }

    fn silence(&self) -> Result<Unreachable, Failure> {
        let causes = self.silent.iter().map(|(url, error)| format!("{url}: {error}"));
        let causes =
            format!("could not ask etcd at {}", causes.collect::<Vec<_>>().join(", or at "));
        match self.silent.iter().all(|(_, error)| matches!(error, CallError::Lasting(_))) {
            true => Err(Failure::new(causes)),
            false => Ok(Unreachable(causes)),
        }
    }
}

type Visited = Result<(), Failure>;

impl Report {
    pub fn id(&self) -> Id {
        self.status.header.member_id
    }

    pub fn follows_a_leader(&self) -> bool {
        self.status.leader.is_some_and(|leader| leader != Id::default())
    }

    /// Learners came with etcd 3.4. An older one would ignore the flag and add a voter.
    pub fn knows_learners(&self) -> bool {
        let mut numbers = self.status.version.split('.').map(|part| part.parse::<u32>().ok());
        (numbers.next().flatten(), numbers.next().flatten()) >= (Some(3), Some(4))
    }

    async fn fetch(client: &Client<'_>, url: &Url, depth: Depth) -> Result<Self, CallError> {
        let status = client.read(url, "maintenance/status").await?;
        let mut report = Self { url: url.clone(), status, health_problem: None };
        if depth < Depth::Health || !report.follows_a_leader() {
            return Ok(report);
        }
        if !report.status.errors.is_empty() {
            report.health_problem = Some(report.status.errors.join(", ").trim().to_owned());
        } else if !report.status.is_learner {
            report.health_problem = match client.check_health(url).await {
                Err(lost @ CallError::HostLost(_)) => return Err(lost),
                verdict => verdict.err().map(|error| error.to_string()),
            };
        }
        Ok(report)
    }
}
