//! Calls to one cloud: logging in again, trying again, and following pages.

mod error;
mod http;
mod proxy;
mod session;
mod tls;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::json::items;
use serde_json::Value as Json;
use tokio::time::sleep;
use url::Url;

use crate::config::Config;
pub(crate) use error::Cause;
pub use error::CloudError;
use http::Http;
pub(crate) use session::Service;
use session::Session;

/// In milliseconds, between the tries of one call.
const PAUSES: [u64; 5] = [200, 400, 800, 1600, 3200];

/// In milliseconds, between the looks for what a create with no answer may have made.
const LOOKS: [u64; 5] = [0, 500, 1000, 2000, 4000];
const MOST_CREATES: usize = 3;

/// Only what is given a [`Writer`] changes anything.
pub struct Cloud {
    http: Http,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    /// What names stand for. They keep their meaning for as long as saltern runs.
    pub(crate) resolved: tokio::sync::Mutex<HashMap<String, Json>>,
}

#[derive(Clone)]
pub(crate) struct Call {
    /// Follows "could not".
    doing: String,
    service: Service,
    method: Method,
    path: Vec<String>,
    query: Vec<(String, String)>,
    body: Option<Json>,
    /// Sent twice, it would make two things.
    creates: bool,
}

impl Call {
    pub fn get(doing: impl Into<String>, service: Service, path: &[&str]) -> Self {
        Self {
            doing: doing.into(),
            service,
            method: Method::GET,
            path: path.iter().map(ToString::to_string).collect(),
            query: Vec::new(),
            body: None,
            creates: false,
        }
    }

    pub fn query(mut self, key: &str, value: impl ToString) -> Self {
        self.query.retain(|(other, _)| other != key);
        self.query.push((key.into(), value.to_string()));
        self
    }

    pub fn sending(self, method: Method, body: impl Into<Option<Json>>) -> Self {
        Self { method, body: body.into(), ..self }
    }
}

impl Cloud {
    /// The cloud of this name, or the one that the environment names. All who ask share one login.
    pub fn named(name: Option<&str>) -> Result<Arc<Self>, CloudError> {
        static OPEN: Mutex<BTreeMap<Option<String>, Arc<Cloud>>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        let key = name.map(String::from);
        if let Some(cloud) = open.get(&key) {
            return Ok(cloud.clone());
        }
        let http = Http::new(Config::load(name)?);
        let cloud = Self { http, session: Default::default(), resolved: Default::default() };
        Ok(open.entry(key).or_insert(Arc::new(cloud)).clone())
    }

    /// The id of the project that the credentials lead to. It logs in if need be.
    pub async fn project(&self) -> Result<String, CloudError> {
        let project = || async { Ok(self.session(None).await?.project.clone()) };
        with_retries("log in to OpenStack", false, project).await
    }

    pub(crate) async fn offers(&self, service: Service) -> Result<bool, CloudError> {
        Ok(self.session(None).await?.offers(&self.http.config, service))
    }

    /// `refused` is one whose token a service has just turned down.
    fn session<'a>(
        &'a self,
        refused: Option<&'a Arc<Session>>,
    ) -> BoxFuture<'a, Result<Arc<Session>, CloudError>> {
        Box::pin(async move {
            let mut current = self.session.lock().await;
            let is_good =
                |session: &&Arc<Session>| refused.is_none_or(|it| !Arc::ptr_eq(it, session));
            if let Some(session) = current.as_ref().filter(is_good) {
                return Ok(session.clone());
            }
            // The call that is waiting for this login has not been sent.
            let opened =
                Session::open(&self.http).await.map_err(|error| match error.is_passing() {
                    true => CloudError { cause: Cause::NotSent, ..error },
                    false => error,
                })?;
            Ok(current.insert(Arc::new(opened)).clone())
        })
    }

    async fn send_with(&self, session: &Session, call: &Call) -> Result<Json, CloudError> {
        let mut url = session::join(session.endpoint(&self.http.config, call.service)?, &call.path);
        if !call.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&call.query);
        }
        let answer =
            self.http.exchange(&call.method, &url, Some(&session.token), call.body.as_ref()).await;
        Ok(answer?.body)
    }

    /// Boxed, or each caller would compile the whole HTTP client's future again.
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Json, CloudError>> {
        Box::pin(async move {
            let attempt = || async {
                let session = self.session(None).await?;
                match self.send_with(&session, call).await {
                    Err(error) if error.is(401) => {
                        self.send_with(self.session(Some(&session)).await?.as_ref(), call).await
                    }
                    other => other,
                }
            };
            with_retries(&call.doing, call.creates, attempt).await
        })
    }

    pub(crate) async fn read(&self, call: Call) -> Result<Json, CloudError> {
        self.send(&call).await
    }

    pub(crate) async fn write(&self, _: &Writer, call: Call) -> Result<Json, CloudError> {
        self.send(&call).await
    }

    /// The items under `key` of all pages.
    pub(crate) async fn list(&self, mut call: Call, key: &str) -> Result<Vec<Json>, CloudError> {
        let first = call.clone();
        let (mut all, mut markers, mut restarts) = (Vec::new(), HashSet::new(), 0);
        loop {
            let page = match self.send(&call).await {
                // The item that the last page ended with has been deleted since.
                Err(error)
                    if (error.is(400) || error.is(404)) && !all.is_empty() && restarts < 3 =>
                {
                    (call, all, markers, restarts) =
                        (first.clone(), Vec::new(), HashSet::new(), restarts + 1);
                    continue;
                }
                page => page?,
            };
            // Half a list must never pass for a whole one.
            all.extend(page[key].as_array().ok_or_else(|| garbled(&call))?.iter().cloned());
            match next_marker(&page, key).transpose().map_err(|()| garbled(&call))? {
                None => return Ok(all),
                Some(marker) if markers.insert(marker.clone()) => {
                    call = call.query("marker", marker)
                }
                Some(_) => return Err(garbled(&call)),
            }
        }
    }

    /// Makes one thing, and gives its id. No service has a key that makes a create safe to repeat,
    /// so after a lost answer `find` looks for it, for a while, before it is asked for again.
    pub(crate) async fn create<F>(
        &self,
        _: &Writer,
        call: Call,
        key: &str,
        find: impl Fn() -> F,
    ) -> Result<Created, CloudError>
    where
        F: Future<Output = Result<Option<String>, CloudError>>,
    {
        let call = Call { creates: true, ..call };
        let mut tries = 0;
        loop {
            tries += 1;
            let was_repeated = tries > 1;
            let error = match self.send(&call).await {
                Ok(answer) => match answer[key]["id"].as_str() {
                    Some(id) => return Ok(Created { id: id.into(), was_repeated }),
                    None => garbled(&call),
                },
                // A repeat may be refused just because the first has come through at last.
                Err(error) if error.is_unsure() || was_repeated => error,
                Err(error) => return Err(error),
            };
            for pause in LOOKS {
                sleep(Duration::from_millis(pause)).await;
                if let Some(id) = find().await? {
                    return Ok(Created { id, was_repeated });
                }
            }
            if tries >= MOST_CREATES || !error.is_unsure() {
                let message =
                    format!("{error}; if it was created after all, the next run will find it");
                return Err(CloudError { message, ..error });
            }
        }
    }
}

pub(crate) struct Created {
    pub id: String,
    /// It was asked for more than once, so it may have a twin.
    pub was_repeated: bool,
}

async fn with_retries<T, F>(
    doing: &str,
    creates: bool,
    attempt: impl Fn() -> F,
) -> Result<T, CloudError>
where
    F: Future<Output = Result<T, CloudError>>,
{
    let mut pauses = PAUSES.into_iter();
    loop {
        let error = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        match pauses.next().filter(|_| error.is_passing() && !(creates && error.is_unsure())) {
            Some(pause) => sleep(Duration::from_millis(pause)).await,
            None => {
                return Err(CloudError { message: format!("could not {doing}: {error}"), ..error });
            }
        }
    }
}

fn garbled(call: &Call) -> CloudError {
    let message = format!("could not {}: the response is not in the documented format", call.doing);
    CloudError::new(Cause::Unanswered, message)
}

/// Only the marker of a link is used. Behind a proxy its host is often wrong, and the token must go
/// to no host but the catalog's.
fn next_marker(page: &Json, key: &str) -> Option<Result<String, ()>> {
    let next = items(&page[format!("{key}_links")]).find(|link| link["rel"] == "next");
    let link = next.map_or(&page["next"], |link| &link["href"]).as_str()?;
    let url = Url::parse("http://next.invalid").and_then(|base| base.join(link)).ok();
    let marker = url.and_then(|url| {
        url.query_pairs().find(|(key, _)| key == "marker").map(|(_, value)| value.into_owned())
    });
    Some(marker.ok_or(()))
}

/// None in place of a 404.
pub(crate) fn if_found<T>(answer: Result<T, CloudError>) -> Result<Option<T>, CloudError> {
    match answer {
        Err(error) if error.is(404) => Ok(None),
        other => other.map(Some),
    }
}
