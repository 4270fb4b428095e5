//! What lets one server join: a short-lived token, and the cluster's address and CA.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use saltern_engine::Fleet;
use saltern_model::{Code, Diagnostic, Value};
use saltern_orchestrator::{Discovery, discovery};
use saltern_transport::kube::Resource;

use crate::config::SUFFIX_LENGTH;
use crate::options::RollRequest;
use crate::wait::{span, unreadable};

const SECRET_LENGTH: usize = 16;

/// Bounds on a token's life. The lower leaves room for clocks that differ.
const LIFE: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(86400)];

pub(crate) struct JoinToken {
    /// The random end of the server's name, so that its token can be found again.
    id: String,
    secret: String,
    expires: Timestamp,
    certificate_key: String,
    discovery: Option<Discovery>,
}

fn random_bytes() -> Result<[u8; 32], Diagnostic> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| {
        Diagnostic::error(
            Code::NoRandomness,
            format!("cannot get random bytes on this machine: {error}"),
        )
    })
}

/// Of lower-case letters and digits.
pub(crate) fn random_text(length: usize) -> Result<String, Diagnostic> {
    let mut text = String::new();
    while text.len() < length {
        // The bytes beyond a multiple of 36 would favour the first few characters.
        let fair = random_bytes()?.into_iter().filter(|byte| *byte < 252);
        text.extend(fair.filter_map(|byte| char::from_digit((byte % 36).into(), 36)));
    }
    text.truncate(length);
    Ok(text)
}

impl JoinToken {
    pub fn sample(letter: char) -> Self {
        let text = |length| letter.to_string().repeat(length);
        Self {
            id: text(SUFFIX_LENGTH),
            secret: text(SECRET_LENGTH),
            expires: Timestamp::UNIX_EPOCH,
            certificate_key: text(64),
            discovery: Some(Discovery {
                endpoint: format!("{letter}.example.test:6443"),
                ca_hash: format!("sha256:{}", text(64)),
            }),
        }
    }

    /// As the cluster would allow it.
    pub fn with(self, discovery: Option<Discovery>) -> Self {
        Self { discovery, ..self }
    }

    /// Nothing is written: the playbook does that. It lasts as long as a roll waits for a server.
    pub async fn new(fleet: &Fleet, id: &str, request: &RollRequest) -> Result<Self, Diagnostic> {
        let resource =
            Resource { kind: "Secret".into(), plural: "secrets".into(), ..Resource::CONFIG_MAP };
        let stored = fleet
            .cluster()
            .get(&resource.object("kube-system", &format!("bootstrap-token-{id}")))
            .await;
        // A `kubeadm join` that an earlier runner started may be using it still.
        let stored = stored.map_err(unreadable)?.and_then(|secret| {
            String::from_utf8(
                BASE64_STANDARD.decode(secret["data"]["token-secret"].as_str()?).ok()?,
            )
            .ok()
        });
        let life = span(request.boot_timeout + request.validation_timeout).clamp(LIFE[0], LIFE[1]);
        let join_token = Self {
            id: id.into(),
            secret: stored.map_or_else(|| random_text(SECRET_LENGTH), Ok)?,
            expires: Timestamp::now().checked_add(life).unwrap_or_default(),
            certificate_key: hex::encode(random_bytes()?),
            discovery: discovery(fleet).await?,
        };
        fleet.project.secrets.add(&join_token.secret);
        fleet.project.secrets.add(&join_token.certificate_key);
        Ok(join_token)
    }

    pub fn for_user_data(&self) -> Value {
        let found = self.discovery.iter().flat_map(|Discovery { endpoint, ca_hash }| {
            [("endpoint", endpoint.clone()), ("ca_hash", ca_hash.clone())]
        });
        Value::map(found.chain([("token", format!("{}.{}", self.id, self.secret))]))
    }

    pub fn for_playbook(&self) -> Value {
        let mut all = self.for_user_data();
        all.merge(Value::map([
            ("token_id", &self.id),
            ("token_secret", &self.secret),
            ("expires", &self.expires.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
            ("certificate_key", &self.certificate_key),
        ]));
        all
    }
}
