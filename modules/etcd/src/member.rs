//! A member as etcd lists it. The gateway leaves out whatever is false, zero or empty.

use std::fmt;

use saltern_model::Value;
use serde::{Deserialize, Serialize, Serializer};

use crate::url::Url;

/// Of a member or a cluster. It prints in hex, as etcdctl's tables and etcd's logs have it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Id(u64);

impl Id {
    /// Digits alone may be hex or decimal, so the member list has to say which is meant.
    pub fn readings(text: &str) -> Vec<Self> {
        let hex = u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16);
        hex.into_iter().chain(text.parse()).map(Self).collect()
    }
}

impl TryFrom<serde_json::Value> for Id {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        let number = json.as_u64().or_else(|| json.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| format!("{json} is not a 64-bit id"))
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:x}", self.0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(rename = "ID")]
    pub id: Id,
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    pub client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

impl Member {
    /// A member tells the cluster its name when it first starts.
    pub fn has_started(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn peers(&self) -> impl Iterator<Item = Url> {
        self.peer_urls.iter().filter_map(|url| Url::parse(url))
    }

    pub fn clients(&self) -> impl Iterator<Item = Url> {
        self.client_urls.iter().filter_map(|url| Url::parse(url))
    }

    pub fn role(&self) -> &'static str {
        match (self.is_learner, self.has_started()) {
            (true, true) => "a learner",
            (true, false) => "a learner that has not started",
            (false, true) => "a voter",
            (false, false) => "a voter that has not started",
        }
    }

    pub fn to_value(&self) -> Value {
        Value::map([
            ("id", Value::from(self.id.to_string())),
            ("id_number", self.id.0.into()),
            ("name", (&self.name).into()),
            ("peer_urls", Value::list(&self.peer_urls)),
            ("client_urls", Value::list(&self.client_urls)),
            ("is_learner", self.is_learner.into()),
            ("started", self.has_started().into()),
        ])
    }
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let urls = self.peer_urls.join(" ");
        match self.has_started() {
            true => write!(out, "{} ({}, {urls})", self.name, self.id),
            false => write!(out, "{} ({urls})", self.id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_exact_as_a_number_and_as_a_string() {
        for json in [r#"{"ID": 18446744073709551557}"#, r#"{"ID": "18446744073709551557"}"#] {
            let id = serde_json::from_str::<Member>(json).unwrap().id;
            assert_eq!(id.to_string(), "ffffffffffffffc5");
            assert_eq!(serde_json::to_string(&id).unwrap(), r#""18446744073709551557""#);
        }
    }

    #[test]
    fn an_id_that_went_through_a_float_is_refused() {
        assert!(serde_json::from_str::<Member>(r#"{"ID": 1.8446744073709552e19}"#).is_err());
    }
}
