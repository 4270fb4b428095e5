//! Kubernetes' keys, for a restore: `written_since` and `key_absent`. No value is read.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_contract::{
    Change, Decision, Facts, Failure, FunctionSpec, Halt, Kind, LiveQuestion, Observed, Reader,
    Signature, StateSpec,
};
use saltern_model::Value;
use serde_json::{Value as Json, json};

use super::{Setting, access_of, state};
use crate::client::{Access, Client};

/// An answer with more would be too large.
const MOST_KEYS: usize = 10_000;

pub fn written_since() -> FunctionSpec {
    let about = "Counts, by resource, the Kubernetes objects written after an etcd revision; 10,000 at most. \
                 It needs no quorum.";
    let signature = Access::declare(Signature::new(about).required(
        "revision",
        Kind::Int,
        "The etcd revision.",
    ));
    FunctionSpec::lookup(signature, |args, facts| {
        let after =
            args.get("revision").and_then(Value::as_int).unwrap_or_default().saturating_add(1);
        let [start, end] = ["/registry/", "/registry0"].map(|it| BASE64_STANDARD.encode(it));
        let range = json!({"key": start, "range_end": end, "min_mod_revision": after.to_string(), "limit": MOST_KEYS});
        let mut counts = BTreeMap::<_, u64>::new();
        for key in facts.live(&Keys(access_of(args)?, range))?.iter() {
            let mut parts = key.split('/').skip(2).filter(|part| !part.contains('.'));
            *counts
                .entry(parts.next().unwrap_or_default().replace("minions", "nodes"))
                .or_default() += 1;
        }
        Ok(Value::map(counts))
    })
}

pub fn key_absent() -> StateSpec {
    let signature = Signature::new("Deletes a key from etcd, if it exists.").required(
        "name",
        Kind::Text,
        "The key.",
    );
    state(
        signature,
        |args| Ok(args.name().to_owned()),
        |key, setting, facts| decide_absent(key, setting, facts),
    )
}

fn decide_absent(key: &str, setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let range = json!({"key": BASE64_STANDARD.encode(key)});
    if facts.live(&Keys(setting.access.clone(), range.clone()))?.is_empty() {
        return Ok(Decision::done("there is no such key"));
    }
    let url =
        setting.access.endpoints.first().ok_or_else(|| Halt::refuse("`endpoints` is empty"))?;
    let change = Change::new("would delete the key", "deleted the key").change("deleted", key);
    Ok(change.action(setting.write(url, "delete the key", "kv/deleterange", range)).into())
}

/// As the first endpoint has them.
#[derive(Clone, Debug)]
struct Keys(Access, Json);

#[async_trait]
impl LiveQuestion for Keys {
    type Answer = Vec<String>;

    async fn ask(&self, reader: &Reader) -> Result<Vec<String>, Failure> {
        let Self(access, mut range) = self.clone();
        (range["keys_only"], range["serializable"]) = (true.into(), true.into());
        let url = access.endpoints.first().ok_or_else(|| Failure::new("`endpoints` is empty"))?;
        let answer =
            Client::new(reader, &access).await?.query::<Json>(url, "kv/range", &range).await;
        let answer = answer.map_err(|error| error.into_failure("list etcd's keys"))?;
        let keys = answer["kvs"].as_array().into_iter().flatten();
        let keys = keys.filter_map(|pair| BASE64_STANDARD.decode(pair["key"].as_str()?).ok());
        Ok(keys.map(|key| String::from_utf8_lossy(&key).into()).collect())
    }
}
