//! A token from Keystone, and where its catalog says that the services are.

use reqwest::Method;
use saltern_transport::json::items;
use serde_json::Value as Json;
use url::Url;

use super::http::Http;
use super::{Cause, CloudError};
use crate::config::Config;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Service {
    Compute,
    Network,
    Image,
    Volume,
    LoadBalancer,
}

impl Service {
    /// Whether an entry of the catalog is for it. Cinder has had several types.
    fn is(self, entry: &Json) -> bool {
        entry["type"] == self.names().0
            || (matches!(self, Self::Volume) && entry["type"] == "volumev3")
    }

    /// Its type in the catalog, and the version that an endpoint may leave out.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Compute => ("compute", "v2.1"),
            Self::Network => ("network", "v2.0"),
            Self::Image => ("image", "v2"),
            Self::Volume => ("block-storage", "v3"),
            Self::LoadBalancer => ("load-balancer", "v2"),
        }
    }
}

pub(super) struct Session {
    pub token: String,
    pub project: String,
    catalog: Json,
}

impl Session {
    pub async fn open(http: &Http) -> Result<Self, CloudError> {
        let config = &http.config;
        let url = join(versioned(config.required("auth_url")?, "v3")?, &["auth", "tokens"]);
        let answer = http.exchange(&Method::POST, &url, None, Some(&config.login()?)).await;
        let mut answer = answer.map_err(|error| match error.is_passing() {
            true => error,
            false => CloudError::invalid(format!(
                "the login was refused: {error}; check `auth_url`, the credentials and the project in {}",
                config.origin
            )),
        })?;
        let token = answer.headers.get("x-subject-token").and_then(|token| token.to_str().ok());
        let token = token.map(String::from).filter(|token| !token.is_empty());
        let project = answer.body["token"]["project"]["id"].as_str().map(String::from);
        let (token, project) = token.zip(project).ok_or_else(|| {
            let message = format!("`auth_url` in {} gave no token for a project", config.origin);
            CloudError::new(Cause::Invalid, message)
        })?;
        Ok(Self { token, project, catalog: answer.body["token"]["catalog"].take() })
    }

    /// A service that only other regions have is not offered.
    pub fn offers(&self, config: &Config, service: Service) -> bool {
        let endpoints =
            items(&self.catalog).filter(|it| service.is(it)).flat_map(|it| items(&it["endpoints"]));
        let is_here = |it: &Json| {
            config
                .get("region_name")
                .is_none_or(|own| it["region_id"] == own || it["region"] == own)
        };
        endpoints.into_iter().any(is_here) || self.endpoint(config, service).is_ok()
    }

    pub fn endpoint(&self, config: &Config, service: Service) -> Result<Url, CloudError> {
        let (kind, version) = service.names();
        if let Some(url) = config.get(&format!("{}_endpoint_override", kind.replace('-', "_"))) {
            return versioned(url, version);
        }
        let interface = config.any(&["interface", "endpoint_type"]).unwrap_or("public");
        let (interface, region) = (interface.trim_end_matches("URL"), config.get("region_name"));
        let services = items(&self.catalog).filter(|entry| service.is(entry));
        let offered: Vec<_> = services
            .flat_map(|service| items(&service["endpoints"]))
            .filter(|endpoint| endpoint["interface"] == interface)
            .map(|endpoint| {
                let region = endpoint["region_id"].as_str().or(endpoint["region"].as_str());
                (region.unwrap_or_default(), endpoint["url"].as_str().unwrap_or_default())
            })
            .filter(|(its, _)| region.is_none_or(|region| region == *its))
            .collect();
        let problem = match offered.first() {
            Some((first, url)) if offered.iter().all(|(its, _)| its == first) => {
                return versioned(url, version);
            }
            Some(_) => {
                let regions: Vec<_> = offered.iter().map(|(region, _)| *region).collect();
                format!("{kind} endpoints in several regions ({})", regions.join(", "))
            }
            None => {
                let place = region.map(|region| format!(" in region {region}"));
                format!("no {interface} {kind} endpoint{}", place.unwrap_or_default())
            }
        };
        Err(CloudError::invalid(format!(
            "the catalog has {problem}; see `region_name` and `interface` in {}",
            config.origin
        )))
    }
}

fn versioned(text: &str, version: &str) -> Result<Url, CloudError> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| {
        CloudError::invalid(format!("the cloud's address `{text}` is not an http or https URL"))
    })?;
    let major = version.split('.').next().unwrap_or_default();
    let has_one = url.path().split('/').any(|part| part.split('.').next() == Some(major));
    Ok(if has_one { url } else { join(url, &[version]) })
}

/// Each part stays one segment, whatever is in it.
pub(super) fn join(mut url: Url, parts: &[impl AsRef<str>]) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(parts);
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_added_only_where_there_is_none() {
        let url = |text, version| versioned(text, version).unwrap().to_string();
        assert_eq!(url("https://a.test/identity/", "v3"), "https://a.test/identity/v3");
        assert_eq!(url("https://a.test:8774/v2.1/p1", "v2.1"), "https://a.test:8774/v2.1/p1");
        assert_eq!(url("http://[::1]:9696", "v2.0"), "http://[::1]:9696/v2.0");
        assert!(versioned("a.test:5000", "v3").is_err());
    }

    #[test]
    fn an_id_cannot_lead_to_another_path() {
        let url = join(Url::parse("https://a.test/v2/").unwrap(), &["servers", "a/../b?c"]);
        assert_eq!(url.path(), "/v2/servers/a%2F..%2Fb%3Fc");
    }
}
