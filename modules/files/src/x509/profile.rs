//! What a certificate is to say. openssl describes both the wanted one and the one that is there.

use std::collections::BTreeMap;

use saltern_contract::{Asked, Kind, Signature};
use saltern_model::{Map, Value};
use saltern_transport::quote;

use super::PRELUDE;

/// By Salt's name and openssl's.
const SUBJECT: [(&str, &str); 10] = [
    ("C", "C"),
    ("ST", "ST"),
    ("L", "L"),
    ("O", "O"),
    ("OU", "OU"),
    ("CN", "CN"),
    ("GN", "GN"),
    ("SN", "SN"),
    ("Email", "emailAddress"),
    ("emailAddress", "emailAddress"),
];

const EXTENSIONS: [&str; 11] = [
    "subjectKeyIdentifier",
    "authorityKeyIdentifier",
    "basicConstraints",
    "keyUsage",
    "extendedKeyUsage",
    "subjectAltName",
    "nameConstraints",
    "crlDistributionPoints",
    "authorityInfoAccess",
    "nsComment",
    "nsCertType",
];

/// Follows `openssl x509`. Key identifiers differ from one certificate to the next, so they are left out.
pub const DESCRIBE: &str = "-noout -subject -nameopt sep_multiline,sname,utf8 -text -certopt \
    no_header,no_version,no_serial,no_signame,no_validity,no_subject,no_issuer,no_pubkey,no_sigdump,no_aux | \
    awk '/^            [^ ]/ { skip = /Key Identifier/ } !skip'";

pub fn declare(signature: Signature) -> Signature {
    let signature = SUBJECT.iter().fold(signature, |it, (name, _)| {
        it.optional(name, Kind::list_of(Kind::Text), "This field of the certificate's subject.")
    });
    EXTENSIONS.iter().fold(signature, |it, name| {
        it.optional(name, Kind::Any, "The extension, as openssl's configuration writes it.")
    })
}

pub fn knows(key: &str) -> bool {
    EXTENSIONS.contains(&key) || SUBJECT.iter().any(|(name, _)| *name == key)
}

#[derive(Clone)]
pub struct Profile {
    /// For `-subj`.
    pub subject: String,
    /// With the extensions in the section `wanted`.
    pub configuration: String,
}

impl Profile {
    pub fn read(settings: &Map) -> Result<Self, String> {
        let mut subject = String::new();
        for (name, short) in SUBJECT {
            for value in settings.get(name).into_iter().flat_map(Value::items) {
                subject += &format!("/{short}={}", escaped(&value.to_string(), "\\/+"));
            }
        }
        if subject.is_empty() {
            return Err("the certificate has no subject; add `CN`".into());
        }
        let mut configuration =
            String::from("[req]\ndistinguished_name = none\n[none]\n[wanted]\n");
        for name in EXTENSIONS {
            let given = settings.get(name).filter(|it| it.is_truthy()).map(listed);
            let Some(text) = given.or((name == "subjectKeyIdentifier").then(|| "hash".into()))
            else {
                continue;
            };
            if text.trim().contains(char::is_control) {
                return Err(format!("`{name}` has a line break; write it on one line"));
            }
            let text = text
                .trim()
                .strip_prefix("critical ")
                .map_or(text.trim().into(), |rest| format!("critical,{rest}"));
            configuration +=
                &format!("{name} = {}\n", escaped(&text.replace("IP Address:", "IP:"), "\\$#\"'"));
        }
        Ok(Self { subject, configuration })
    }

    /// Describes a certificate of a key that is thrown away, which also has openssl check the extensions.
    pub fn trial(&self) -> Asked {
        let script = format!(
            "{PRELUDE}made=$(printf %s {} | openssl req -x509 -utf8 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -keyout /dev/null -config /dev/stdin -extensions wanted -subj {}) || exit\nprintf '%s\\n' \"$made\" | openssl x509 {DESCRIBE}",
            quote(&self.configuration),
            quote(&self.subject)
        );
        Asked::new("make a certificate with this subject and these extensions", script)
    }
}

fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}

/// Salt's newer form has lists, and maps such as `dns: NAME`.
fn listed(value: &Value) -> String {
    let pair = |(key, value): (&Value, &Value)| match key.to_string().to_uppercase().as_str() {
        "CRITICAL" => {
            if value.is_truthy() {
                "critical".into()
            } else {
                String::new()
            }
        }
        kind @ ("EMAIL" | "PATHLEN") => format!("{}:{value}", kind.to_lowercase()),
        kind => {
            format!("{kind}:{}", value.as_bool().map_or(value.to_string(), |it| it.to_string()))
        }
    };
    let parts = |item: &Value| {
        item.as_map().map_or_else(|| vec![item.to_string()], |map| map.iter().map(pair).collect())
    };
    let mut parts: Vec<_> =
        value.items().iter().flat_map(parts).filter(|it| !it.is_empty()).collect();
    parts.sort_by_key(|it| it != "critical");
    parts.join(", ")
}

/// From [`DESCRIBE`]: the subject and each extension, with their parts sorted.
pub fn parts(description: &str) -> BTreeMap<String, String> {
    let (mut parts, mut name) = (BTreeMap::<String, Vec<&str>>::new(), "subject");
    for line in description.lines() {
        let (indent, text) = (line.len() - line.trim_start().len(), line.trim());
        let values = match indent {
            4 => vec![text],
            12 => {
                let (own, critical) = text.split_once(':').unwrap_or((text, ""));
                name = own.trim_start_matches("X509v3 ");
                vec![critical.trim()]
            }
            16.. => text.split(", ").collect(),
            _ => continue,
        };
        parts
            .entry(name.into())
            .or_default()
            .extend(values.into_iter().filter(|it| !it.is_empty()));
    }
    let sorted = |(name, mut values): (_, Vec<_>)| {
        values.sort_unstable();
        (name, values.join(", "))
    };
    parts.into_iter().map(sorted).collect()
}
