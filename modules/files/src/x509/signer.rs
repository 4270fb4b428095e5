//! Who signs a certificate: this host or its `ca_server`, by the state's arguments or a signing policy.

use saltern_contract::{Args, Callable, Context, Peer};
use saltern_model::{Call, CallError, Code, Diagnostic, Map, Value};

use super::profile;

/// Where Salt's manual keeps a CA's policies, if the pillar has none.
const POLICIES_FILE: &str = "/etc/salt/minion.d/signing_policies.conf";
const POLICIES: &str = "x509_signing_policies";
const SIGNING: [&str; 6] =
    ["signing_private_key", "signing_cert", "days_valid", "digest", "algorithm", "copypath"];

pub struct Signer {
    /// The state's arguments, with the policy's over them.
    pub settings: Map,
    pub remote: Option<Remote>,
}

#[derive(Clone)]
pub struct Remote {
    pub id: String,
    pub peer: Peer,
    /// None if it has none yet.
    pub certificate: Option<String>,
}

struct Asking<'a> {
    context: &'a Context<'a>,
    server: Option<&'a str>,
}

impl Asking<'_> {
    fn call(&self, function: &str, argument: &str) -> Result<Value, Diagnostic> {
        let call = match self.server {
            Some(id) => Call::new(
                "saltutil.cmd",
                [id.into(), function.into(), Value::list([argument]), Value::Null, "list".into()],
            ),
            None => Call::new(function, [argument.into()]),
        };
        let answer = self.context.functions.call(&call).or_else(|error| match error {
            CallError::Failed(error) => Err(error),
            CallError::Unknown => Ok(Value::Null),
        })?;
        Ok(self
            .server
            .map_or(Some(&answer), |id| answer.get(id)?.get("ret"))
            .cloned()
            .unwrap_or_default())
    }

    fn text_of(&self, path: &str) -> Result<Option<String>, Diagnostic> {
        let exists = self.call("file.file_exists", path)?.is_truthy();
        exists.then(|| self.call("file.read", path).map(|it| it.to_string())).transpose()
    }

    fn policy(&self, name: &str) -> Result<Map, Diagnostic> {
        let in_pillar = match self.server {
            Some(_) => self.call("pillar.get", POLICIES)?,
            None => self.context.pillar.get(POLICIES).cloned().unwrap_or_default(),
        };
        let missing = |cause: String| {
            Diagnostic::error(
                Code::LookupFailed,
                format!(
                    "{} has no signing policy `{name}`{cause}",
                    self.server.unwrap_or("this host")
                ),
            )
            .hint(format!(
                "put it under `{POLICIES}` in that host's pillar, or in its {POLICIES_FILE}"
            ))
        };
        let policy = match in_pillar.get(name) {
            Some(policy) => policy.clone(),
            None => {
                let text = self.text_of(POLICIES_FILE)?.unwrap_or_default();
                let data =
                    (self.context.load_yaml)(&text).map_err(|why| missing(format!(": {why}")))?;
                data.get(POLICIES)
                    .and_then(|all| all.get(name))
                    .cloned()
                    .ok_or_else(|| missing(String::new()))?
            }
        };
        Ok(policy.items().iter().filter_map(Value::as_map).flat_map(Map::clone).collect())
    }
}

pub fn read(args: &Args, context: &Context) -> Result<Signer, Diagnostic> {
    let server = args.text("ca_server").filter(|id| *id != context.host_id);
    let unlisted = |id| {
        // A review with no saved facts has no roster either, and makes this a warning.
        let error = Diagnostic::error(
            Code::NotChecked,
            format!("the `ca_server` {id} is not among the hosts"),
        );
        error.at(args.position("ca_server")).hint("add it to the roster")
    };
    let peer = server.map(|id| (context.peer)(id).ok_or_else(|| unlisted(id))).transpose()?;
    let asking = Asking { context, server };
    let mut settings: Map = args.iter().map(|(key, value)| (key.into(), value.clone())).collect();
    match args.text("signing_policy") {
        Some(name) => {
            let invalid = |why: String, hint| {
                args.invalid("signing_policy", format!("the policy `{name}` {why}")).hint(hint)
            };
            let mut policy =
                asking.policy(name).map_err(|error| error.at(args.position("signing_policy")))?;
            if let Some(target) = policy.shift_remove("minions").filter(|_| server.is_some()) {
                let matches = (context.callable)(&Call::new("match.compound", [target]));
                if !matches!(matches, Ok(Callable::Known(Value::Bool(true)))) {
                    return Err(invalid(
                        format!("does not allow {}", context.host_id),
                        "add this host to its `minions`",
                    ));
                }
            }
            let is_known = |key: &Value| {
                key.as_str().is_some_and(|key| profile::knows(key) || SIGNING.contains(&key))
            };
            if let Some(key) = policy.keys().find(|key| !is_known(key)) {
                return Err(invalid(
                    format!("has `{key}`, which saltern does not implement"),
                    "remove it",
                ));
            }
            settings.extend(policy);
        }
        None if server.is_some() => {
            return Err(args
                .invalid("ca_server", "signing on another host needs a signing policy")
                .hint("add `signing_policy`"));
        }
        None => {}
    }
    let remote = match server.zip(peer) {
        Some((id, peer)) => {
            let path = settings.get("signing_cert").and_then(Value::as_str);
            let missing = || {
                args.invalid("signing_policy", "the policy has no `signing_cert`")
                    .hint("add the CA's certificate to it")
            };
            Some(Remote {
                id: id.into(),
                peer,
                certificate: asking.text_of(path.ok_or_else(missing)?)?,
            })
        }
        None => None,
    };
    Ok(Signer { settings, remote })
}
