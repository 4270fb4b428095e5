//! What the fake cloud's servers would do: register a Node, if the API server takes their token.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use saltern_testkit::{ApiServer, FakeCloud};
use serde_json::{Value, json};

use super::site::text;

pub const NODES: &str = "/api/v1/nodes";

pub fn api_server() -> ApiServer {
    ApiServer::with_flags(ApiServer::NEWEST, &["--enable-bootstrap-token-auth"])
}

pub fn register(api: &ApiServer, server: &Value) {
    let node = json!({
        "metadata": {"name": server["name"]},
        "spec": {"providerID": format!("openstack:///{}", text(&server["id"]))},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    api.request("POST", NODES, &node).ok();
}

pub fn names(api: &ApiServer, path: &str) -> Vec<String> {
    let items = api.get(path).ok()["items"].take();
    items.as_array().unwrap().iter().map(|item| text(&item["metadata"]["name"]).into()).collect()
}

/// The Nodes are those of the cloud's servers, and no token is left.
#[track_caller]
pub fn assert_tidy(api: &ApiServer, cloud: &FakeCloud) {
    let mut servers: Vec<_> =
        cloud.all("servers").iter().map(|it| text(&it["name"]).to_owned()).collect();
    servers.sort();
    assert_eq!(names(api, NODES), servers);
    assert_eq!(names(api, "/api/v1/namespaces/kube-system/secrets"), [""; 0]);
}

#[derive(Default)]
pub struct Kubelets {
    /// New servers stay silent.
    pub are_broken: AtomicBool,
    booted: Mutex<HashSet<String>>,
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Kubelets {
    /// Servers boot for as long as `test` runs.
    pub fn during(api: &ApiServer, cloud: &FakeCloud, test: impl FnOnce(&Self)) {
        let (kubelets, is_over) = (Self::default(), AtomicBool::new(false));
        thread::scope(|scope| {
            let _stop = Stop(&is_over);
            scope.spawn(|| {
                let mut seen = 0;
                while !is_over.load(Ordering::Relaxed) {
                    let events =
                        cloud.get(&format!("events?from={seen}&wait=0.2"))["events"].take();
                    for event in events.as_array().unwrap() {
                        seen += 1;
                        if event["event"] == "active"
                            && !kubelets.are_broken.load(Ordering::Relaxed)
                        {
                            kubelets.boot(api, &event["server"]);
                        }
                    }
                }
            });
            test(&kubelets);
        });
    }

    pub fn boot(&self, api: &ApiServer, server: &Value) {
        let Some(token) = text(&server["user_data"]).split_whitespace().nth(3) else { return };
        let review = json!({"spec": {"token": token}});
        // The API server's cache may not have a new token yet.
        saltern_testkit::wait_until("the API server to take the token", || {
            let answer =
                api.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", &review).ok();
            answer["status"]["user"]["groups"].to_string().contains("kubeadm:default-node-token")
        });
        if self.booted.lock().unwrap().insert(text(&server["id"]).into()) {
            register(api, server);
        }
    }
}
