//! Which cloud is meant, and how to log in: `clouds.yaml`, `secure.yaml` and `OS_*`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use serde_yaml::Value as Yaml;

use crate::CloudError;

type Variables = BTreeMap<String, String>;

/// A cloud in a file may leave these to the environment.
const FROM_ENVIRONMENT: [&str; 4] =
    ["password", "application_credential_secret", "region_name", "cacert"];
const YES: [&str; 3] = ["true", "yes", "1"];
const NO: [&str; 3] = ["false", "no", "0"];

/// One cloud's settings, with those under `auth` among the rest. It has secrets, so it never prints.
pub(crate) struct Config {
    /// As messages name it: "cloud `prod` in /etc/openstack/clouds.yaml".
    pub origin: String,
    values: BTreeMap<String, String>,
}

impl Config {
    pub fn load(cloud: Option<&str>) -> Result<Self, CloudError> {
        let pairs = std::env::vars_os()
            .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
        Self::load_in(cloud, &pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    fn load_in(cloud: Option<&str>, variables: &Variables) -> Result<Self, CloudError> {
        let lowered = |(key, value): (&String, &String)| {
            Some((key.strip_prefix("OS_")?.to_lowercase(), value.clone()))
        };
        let environment: BTreeMap<_, _> = variables.iter().filter_map(lowered).collect();
        let cloud = cloud.or(environment.get("cloud").map(String::as_str));
        if cloud.is_none() && environment.contains_key("auth_url") {
            return Ok(Self::new("the OS_* variables".into(), environment, variables));
        }
        let Some((path, clouds)) = find(variables, "OS_CLIENT_CONFIG_FILE", "clouds")? else {
            return Err(CloudError::invalid(
                "there is no clouds.yaml in the current folder, ~/.config/openstack or \
                 /etc/openstack; write one, name it in OS_CLIENT_CONFIG_FILE, or name no cloud \
                 and set OS_AUTH_URL and the other OS_* variables",
            ));
        };
        let name = choose(cloud, &clouds, &path)?;
        let origin = format!("cloud `{name}` in {}", path.display());
        let mut values = BTreeMap::new();
        flatten(&clouds["clouds"][&name], &mut values);
        if let Some((_, secure)) = find(variables, "OS_CLIENT_SECURE_FILE", "secure")? {
            flatten(&secure["clouds"][&name], &mut values);
        }
        if let Some(profile) = values.get("profile").or(values.get("cloud")).cloned()
            && let Some((_, public)) = find(variables, "OS_CLIENT_VENDOR_FILE", "clouds-public")?
        {
            let own = std::mem::take(&mut values);
            flatten(&public["public-clouds"][&profile], &mut values);
            values.extend(own);
        }
        for (key, value) in environment.into_iter() {
            if FROM_ENVIRONMENT.contains(&key.as_str()) {
                values.entry(key).or_insert(value);
            }
        }
        Ok(Self::new(origin, values, variables))
    }

    /// Finds the TLS files as the `openstack` client does.
    fn new(origin: String, mut values: BTreeMap<String, String>, variables: &Variables) -> Self {
        let is_path = |value: &&String| ![YES, NO].as_flattened().contains(&&*value.to_lowercase());
        let bundle = values.get("cacert").or(values.get("verify").filter(is_path));
        let bundle =
            bundle.or(variables.get("REQUESTS_CA_BUNDLE")).or(variables.get("CURL_CA_BUNDLE"));
        values.extend(bundle.cloned().map(|path| ("cacert".into(), path)));
        for key in ["cacert", "cert", "key"] {
            let below_home = values.get(key).and_then(|path| path.strip_prefix("~/"));
            let path =
                variables.get("HOME").zip(below_home).map(|(home, rest)| format!("{home}/{rest}"));
            values.extend(path.map(|path| (key.into(), path)));
        }
        Self { origin, values }
    }

    /// The first of these that is set.
    pub fn any(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.values.get(*key)).map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.any(&[key])
    }

    pub fn required(&self, key: &str) -> Result<&str, CloudError> {
        self.get(key).ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, key: &str) -> CloudError {
        CloudError::invalid(format!(
            "`{key}` is missing from {}; set it under `auth` in clouds.yaml or secure.yaml, or \
             with no cloud named, as OS_{}",
            self.origin,
            key.to_uppercase()
        ))
    }

    pub fn checks_certificates(&self) -> bool {
        let is = |key, words: [&str; 3]| {
            self.get(key).is_some_and(|value| words.contains(&value.to_lowercase().as_str()))
        };
        !is("verify", NO) && !is("insecure", YES)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        ["password", "application_credential_secret"].into_iter().filter_map(|key| self.get(key))
    }

    /// The body of a request for a token.
    pub fn login(&self) -> Result<Json, CloudError> {
        let has_credential = self.get("application_credential_secret").is_some();
        let kind = self.get("auth_type").map(|kind| kind.trim_start_matches("v3"));
        let auth = match kind {
            None if has_credential => self.by_credential()?,
            Some("applicationcredential") => self.by_credential()?,
            None | Some("password") => self.by_password()?,
            Some(other) => {
                return Err(CloudError::invalid(format!(
                    "{} has the `auth_type` {other}; use password or v3applicationcredential",
                    self.origin
                )));
            }
        };
        Ok(json!({"auth": auth}))
    }

    /// It carries its own project, and Keystone refuses a scope beside it.
    fn by_credential(&self) -> Result<Json, CloudError> {
        let secret = self.required("application_credential_secret")?;
        let credential = match self.get("application_credential_name") {
            Some(name) if self.get("application_credential_id").is_none() => {
                json!({"name": name, "user": self.user()?, "secret": secret})
            }
            _ => json!({"id": self.required("application_credential_id")?, "secret": secret}),
        };
        Ok(json!({"identity": {
            "methods": ["application_credential"],
            "application_credential": credential,
        }}))
    }

    fn by_password(&self) -> Result<Json, CloudError> {
        let mut user = self.user()?;
        user["password"] = self.required("password")?.into();
        let project = match self.any(&["project_id", "tenant_id"]) {
            Some(id) => json!({"id": id}),
            None => {
                let name = self.any(&["project_name", "tenant_name"]);
                let name = name.ok_or_else(|| self.lacks("project_name"))?;
                json!({"name": name, "domain": self.domain("project")})
            }
        };
        Ok(json!({
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": project},
        }))
    }

    fn user(&self) -> Result<Json, CloudError> {
        Ok(match self.get("user_id") {
            Some(id) => json!({"id": id}),
            None => json!({"name": self.required("username")?, "domain": self.domain("user")}),
        })
    }

    fn domain(&self, of: &str) -> Json {
        let named = |prefix: &str| {
            ["id", "name"].into_iter().find_map(|by| {
                self.get(&format!("{prefix}domain_{by}")).map(|value| json!({by: value}))
            })
        };
        let fallback = || json!({"id": self.get("default_domain").unwrap_or("default")});
        named(&format!("{of}_")).or_else(|| named("")).unwrap_or_else(fallback)
    }
}

fn choose(wanted: Option<&str>, clouds: &Yaml, path: &Path) -> Result<String, CloudError> {
    let listed = clouds["clouds"].as_mapping().into_iter().flatten();
    let names: Vec<_> = listed.filter_map(|(name, _)| name.as_str()).collect();
    let problem = match (wanted, names.as_slice()) {
        (Some(name), _) if names.contains(&name) => return Ok(name.into()),
        (None, [only]) => return Ok((*only).into()),
        (_, []) => "lists nothing under `clouds`".into(),
        (Some(name), _) => format!("has no cloud `{name}`, only {}", names.join(", ")),
        (None, _) => format!("has several clouds: {}", names.join(", ")),
    };
    Err(CloudError::invalid(format!(
        "{} {problem}; name one with `cloud` or OS_CLOUD",
        path.display()
    )))
}

/// The first file of this name that exists. One that a variable names has to.
fn find(
    variables: &Variables,
    variable: &str,
    stem: &str,
) -> Result<Option<(PathBuf, Yaml)>, CloudError> {
    if let Some(path) = variables.get(variable).map(PathBuf::from) {
        let missing =
            || CloudError::invalid(format!("{variable} names no file: correct or unset it"));
        return Ok(Some((path.clone(), read(&path)?.ok_or_else(missing)?)));
    }
    let folder = |variable, rest| variables.get(variable).map(|root| Path::new(root).join(rest));
    let folders = [
        Some(PathBuf::new()),
        folder("XDG_CONFIG_HOME", "openstack"),
        folder("HOME", ".config/openstack"),
        Some("/etc/openstack".into()),
    ];
    for folder in folders.into_iter().flatten() {
        for path in ["yaml", "yml", "json"].map(|ending| folder.join(format!("{stem}.{ending}"))) {
            if let Some(data) = read(&path)? {
                return Ok(Some((path, data)));
            }
        }
    }
    Ok(None)
}

fn read(path: &Path) -> Result<Option<Yaml>, CloudError> {
    let unusable = |cause: String| CloudError::invalid(format!("{}: {cause}", path.display()));
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|error| unusable(format!("it cannot be read: {error}")))?,
    };
    let parsed = serde_yaml::from_str(&text)
        .and_then(|mut data: Yaml| data.apply_merge().map(|()| Some(data)));
    // The parser's own words might quote a password.
    parsed.map_err(|error| {
        let line = error.location().map_or(1, |place| place.line());
        unusable(format!("it is not valid YAML; look at line {line}"))
    })
}

fn flatten(cloud: &Yaml, values: &mut BTreeMap<String, String>) {
    let text = |value: &Yaml| match value {
        Yaml::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Yaml::Number(number) => Some(number.to_string()),
        Yaml::Bool(flag) => Some(flag.to_string()),
        _ => None,
    };
    let first_region = &cloud["regions"][0];
    let region = text(first_region).or_else(|| text(&first_region["name"]));
    values.extend(region.map(|region| ("region_name".into(), region)));
    for (key, value) in [cloud, &cloud["auth"]].into_iter().filter_map(Yaml::as_mapping).flatten() {
        values.extend(key.as_str().map(|key| key.replace('-', "_")).zip(text(value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(variables: &[(&str, &str)]) -> Result<Json, String> {
        let all = variables.iter().chain(&[("OS_AUTH_URL", "https://keystone.example.test")]);
        let all = all.map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let config = Config::load_in(None, &all).map_err(|error| error.message)?;
        config.login().map(|body| body["auth"].clone()).map_err(|error| error.message)
    }

    #[test]
    fn a_project_that_is_named_gets_its_domain() {
        let auth = login(&[
            ("OS_USERNAME", "ops"),
            ("OS_PASSWORD", "pw"),
            ("OS_USER_DOMAIN_NAME", "Staff"),
            ("OS_TENANT_NAME", "shop"),
        ])
        .unwrap();
        assert_eq!(auth["identity"]["password"]["user"]["domain"], json!({"name": "Staff"}));
        assert_eq!(auth["scope"]["project"], json!({"name": "shop", "domain": {"id": "default"}}));
    }

    #[test]
    fn an_application_credential_has_no_scope() {
        let auth = login(&[
            ("OS_APPLICATION_CREDENTIAL_NAME", "roll"),
            ("OS_APPLICATION_CREDENTIAL_SECRET", "s"),
            ("OS_USER_ID", "7"),
            ("OS_PROJECT_NAME", "shop"),
        ])
        .unwrap();
        assert_eq!(auth.get("scope"), None);
        let credential = &auth["identity"]["application_credential"];
        assert_eq!(*credential, json!({"name": "roll", "user": {"id": "7"}, "secret": "s"}));
    }

    #[test]
    fn what_is_missing_is_named() {
        assert!(login(&[("OS_USERNAME", "ops")]).unwrap_err().contains("OS_PASSWORD"));
        assert!(login(&[("OS_AUTH_TYPE", "v3oidcpassword")]).unwrap_err().contains("oidc"));
    }
}
