//! Nova's servers.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use reqwest::Method;
use saltern_contract::Writer;
use saltern_transport::Deadline;
use saltern_transport::json::{items, text};
use serde::Serialize;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use super::{Flavor, is_id};
use crate::client::{Call, Service, if_found};
use crate::{Cloud, CloudError};

/// The metadata that makes a server ours to change and to delete.
pub const OWNER_KEY: &str = "saltern_owner";

/// Tells the server of one create from any other of its name.
const REQUEST_KEY: &str = "saltern_request";

/// A delete that the cloud has accepted and has not begun is sent again after this long.
const REPEAT_DELETE: Duration = Duration::from_secs(15);
const FIRST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Server {
    pub id: String,
    pub name: String,
    pub status: String,
    pub is_deleting: bool,
    pub is_locked: bool,
    /// Why it is in ERROR.
    pub fault: String,
    pub created: String,
    /// Empty for a server that boots from a volume.
    pub image: String,
    /// Nova leaves its id out.
    pub flavor: Flavor,
    /// The fixed ones first.
    pub addresses: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    #[serde(skip)]
    pub floating: Vec<String>,
    #[serde(skip)]
    pub volumes: Vec<String>,
}

impl Server {
    /// None for one that is deleted, even if the cloud could still bring it back.
    fn read(server: &Json) -> Option<Self> {
        let status = text(&server["status"]);
        let networks = server["addresses"].as_object().into_iter().flatten();
        let mut addresses: Vec<_> = networks.flat_map(|(_, addresses)| items(addresses)).collect();
        let is_floating = |address: &&Json| address["OS-EXT-IPS:type"] == "floating";
        addresses.sort_by_key(is_floating);
        let floating = addresses
            .iter()
            .copied()
            .filter(is_floating)
            .map(|it| text(&it["addr"]).into())
            .collect();
        let volumes = items(&server["os-extended-volumes:volumes_attached"])
            .map(|it| text(&it["id"]).into())
            .collect();
        let metadata = server["metadata"].as_object().into_iter().flatten();
        (!status.ends_with("DELETED")).then(|| Self {
            id: text(&server["id"]).into(),
            name: text(&server["name"]).into(),
            status: status.into(),
            is_deleting: text(&server["OS-EXT-STS:task_state"]).ends_with("deleting"),
            is_locked: server["locked"] == true,
            fault: text(&server["fault"]["message"]).into(),
            created: text(&server["created"]).into(),
            image: text(&server["image"]["id"]).into(),
            flavor: Flavor::read(&server["flavor"]),
            addresses: addresses.into_iter().map(|address| text(&address["addr"]).into()).collect(),
            metadata: metadata.map(|(key, value)| (key.clone(), text(value).into())).collect(),
            floating,
            volumes,
        })
    }

    pub fn note(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn owner(&self) -> Option<&str> {
        self.note(OWNER_KEY)
    }

    /// Its status, with the fault if it has one.
    pub fn condition(&self) -> String {
        match (self.is_deleting, self.fault.as_str()) {
            (true, _) => "being deleted".into(),
            (false, "") => self.status.clone(),
            (false, fault) => format!("{} ({})", self.status, fault.trim()),
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "server {}", self.name)
    }
}

/// Nova takes a regular expression, in its database's dialect. This matches too much in any.
fn loosely(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    format!("^{}$", name.split(|letter| !is_plain(letter)).collect::<Vec<_>>().join(".+"))
}

impl Cloud {
    /// All of the project's, oldest first.
    pub async fn servers(&self) -> Result<Vec<Server>, CloudError> {
        self.list_servers(None).await
    }

    async fn list_servers(&self, name: Option<&str>) -> Result<Vec<Server>, CloudError> {
        let call = Call::get("list the servers", Service::Compute, &["servers", "detail"]);
        let call = name.into_iter().fold(call, |call, name| call.query("name", loosely(name)));
        let listed = self.list(call, "servers").await?;
        let mut servers: Vec<_> = listed.iter().filter_map(Server::read).collect();
        servers.retain(|server| name.is_none_or(|name| server.name == name));
        servers.sort_by(|one, other| (&one.created, &one.id).cmp(&(&other.created, &other.id)));
        servers.dedup_by(|one, other| one.id == other.id);
        // A list has the faults of one cell only.
        for server in servers.iter_mut().filter(|it| it.status == "ERROR" && it.fault.is_empty()) {
            server.fault = self.server(&server.id).await?.map(|it| it.fault).unwrap_or_default();
        }
        Ok(servers)
    }

    /// None only if the cloud says that it is gone.
    pub async fn server(&self, id: &str) -> Result<Option<Server>, CloudError> {
        let call = Call::get(format!("read server {id}"), Service::Compute, &["servers", id]);
        Ok(if_found(self.read(call).await)?.and_then(|answer| Server::read(&answer["server"])))
    }

    pub(crate) async fn servers_called(&self, key: &str) -> Result<Vec<Server>, CloudError> {
        match is_id(key) {
            true => Ok(Vec::from_iter(self.server(key).await?)),
            false => self.list_servers(Some(key)).await,
        }
    }

    /// What the server has printed, or nothing while the cloud cannot say.
    pub async fn console_log(&self, id: &str) -> Result<String, CloudError> {
        let doing = format!("read the console log of server {id}");
        let call = Call::get(doing, Service::Compute, &["servers", id, "action"]);
        match self.read(call.sending(Method::POST, json!({"os-getConsoleOutput": {}}))).await {
            Err(error) if error.is(404) || error.is(409) => Ok(String::new()),
            answer => Ok(text(&answer?["output"]).into()),
        }
    }

    /// Sets these keys, and keeps the others.
    pub async fn set_metadata(
        &self,
        writer: &Writer,
        server: &Server,
        metadata: &BTreeMap<String, String>,
    ) -> Result<(), CloudError> {
        let path = ["servers", &server.id, "metadata"];
        let call = Call::get(format!("set the metadata of {server}"), Service::Compute, &path);
        self.write(writer, call.sending(Method::POST, json!({"metadata": metadata})))
            .await
            .map(drop)
    }

    /// Gives its id. The rest of the answer has a password, and is dropped.
    pub(crate) async fn create_server(
        &self,
        writer: &Writer,
        mut request: Json,
        timeout: Duration,
    ) -> Result<String, CloudError> {
        let name = text(&request["server"]["name"]).to_owned();
        let mark = format!("{:016x}", fastrand::u64(..));
        request["server"]["metadata"][REQUEST_KEY] = mark.as_str().into();
        let made = || async {
            let mut servers = self.list_servers(Some(&name)).await?;
            servers.retain(|server| server.note(REQUEST_KEY) == Some(&mark));
            servers.sort_by_key(|server| server.status == "ERROR");
            Ok(servers)
        };
        let find = || async { Ok(made().await?.into_iter().next().map(|server| server.id)) };
        let call = Call::get(format!("create server {name}"), Service::Compute, &["servers"]);
        let created =
            self.create(writer, call.sending(Method::POST, request), "server", find).await?;
        if !created.was_repeated {
            return Ok(created.id);
        }
        let mut twins = made().await?.into_iter();
        let kept = twins.next().map_or(created.id, |server| server.id);
        for twin in twins {
            self.delete_server(writer, &twin, timeout).await?;
        }
        Ok(kept)
    }

    /// Returns once the cloud says that it is gone.
    pub(crate) async fn delete_server(
        &self,
        writer: &Writer,
        server: &Server,
        timeout: Duration,
    ) -> Result<(), CloudError> {
        let call =
            Call::get(format!("delete {server}"), Service::Compute, &["servers", &server.id]);
        let call = call.sending(Method::DELETE, None);
        let mut deadline = Deadline::new(format!("{server} to be gone"), timeout, FIRST_POLL)
            .backing_off_to(LONGEST_POLL);
        let (mut is_due, mut sent) = (!server.is_deleting, Instant::now());
        loop {
            if is_due {
                if_found(self.write(writer, call.clone()).await).map_err(if_locked)?;
                sent = Instant::now();
            }
            let Some(left) = self.server(&server.id).await? else { return Ok(()) };
            is_due = !left.is_deleting && sent.elapsed() >= REPEAT_DELETE;
            deadline.not_yet(left.condition()).await.map_err(|timed_out| {
                CloudError::invalid(format!("{timed_out}; the next run goes on waiting"))
            })?;
        }
    }
}

fn if_locked(mut error: CloudError) -> CloudError {
    if error.is(409) {
        error.message +=
            "; if it is locked and may be deleted, run `openstack server unlock` on it";
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_read_as_an_expression() {
        assert_eq!(loosely("web-1"), "^web-1$");
        assert_eq!(loosely("a(b.c"), "^a.+b.+c$");
    }

    #[test]
    fn a_server_from_a_volume_has_no_image_and_a_soft_deleted_one_is_gone() {
        assert_eq!(Server::read(&json!({"status": "ACTIVE", "image": ""})).unwrap().image, "");
        assert!(Server::read(&json!({"status": "SOFT_DELETED"})).is_none());
    }
}
