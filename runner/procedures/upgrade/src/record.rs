//! A host's record of one product, and `release.version`, which reads it.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use saltern_contract::{
    Facts, Failure, FunctionSpec, Given, Halt, HostQuestion, Kind, LiveQuestion, Module, Observed,
    Probe, Reader, Signature,
};
use saltern_engine::Settings;
use saltern_engine::{SYSTEM_FOLDER, find_home};
use saltern_model::Value;
use saltern_modules::program::version_in;
use saltern_transport::kube::{ObjectId, Resource};
use saltern_transport::{Output, Request, quote};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::catalog;
use crate::manifest::{Release, check_product};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    /// What the host had when an upgrade last started or completed.
    pub(crate) version: Version,
    /// Set once its turn has come.
    pub(crate) target: Option<Version>,
    /// Set from the start of an upgrade to its completion.
    pub(crate) state: Option<String>,
    pub(crate) run: Option<String>,
}

impl Record {
    pub(crate) fn settled(version: Version) -> Self {
        Self { format: FORMAT, version, target: None, state: None, run: None }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let json: serde_json::Value =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        if json["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err("a newer saltern wrote it, so upgrade saltern first".into());
        }
        serde_json::from_value(json).map_err(|error| error.to_string())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RecordOf {
    find_home: String,
    product: String,
    /// A login with no record of its own reads root's.
    falls_back: bool,
}

impl RecordOf {
    pub(crate) fn new(settings: &Settings, product: &str) -> Self {
        let is_moved = settings.journal.as_ref().is_some_and(|journal| journal.folder.is_some());
        Self { find_home: find_home(settings), product: product.into(), falls_back: !is_moved }
    }
}

impl HostQuestion for RecordOf {
    type Answer = Option<Record>;

    fn name(&self) -> Option<String> {
        Some(format!("product {}", self.product))
    }

    /// It is saltern's own, and no part of what a release installs.
    fn items(&self, _: &Self::Answer) -> Option<saltern_contract::Items> {
        Some(Default::default())
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        let version = given.products.get(&self.product).and_then(|it| Version::parse(it).ok());
        version.map(|it| Some(Record::settled(it))).or(given.is_whole().then_some(None))
    }

    /// A folder that cannot be entered must not pass for a missing record.
    fn script(&self) -> String {
        let system = if self.falls_back { SYSTEM_FOLDER } else { "" };
        format!(
            r#"{}for folder in "$home" {system}; do
    file=$folder/products/{}
    if [ -e "$file" ] || [ -h "$file" ] || {{ [ -e "$folder" ] && [ ! -x "$folder" ]; }} ||
        {{ [ -e "$folder/products" ] && [ ! -x "$folder/products" ]; }}; then
        printf '%s\n' "$file"
        cat "$file"
        exit
    fi
done"#,
            self.find_home,
            quote(&self.product)
        )
    }

    fn parse(&self, output: Output) -> Result<Option<Record>, Failure> {
        let text = String::from_utf8_lossy(&output.stdout);
        let Some((file, json)) = text.split_once('\n') else {
            return if output.succeeded() {
                Ok(None)
            } else {
                Err(Failure::of_command("look for the record", &output))
            };
        };
        let record =
            if output.succeeded() { Record::parse(json) } else { Err(output.error_text()) };
        record.map(Some).map_err(|cause| {
            Failure::new(format!("cannot read {file}: {cause}; fix that record, since saltern will not guess the version"))
        })
    }
}

/// Each product's last completed version, in the cluster.
#[derive(Clone, Debug)]
pub(crate) struct Products {
    pub(crate) namespace: String,
}

impl Products {
    pub(crate) fn id(&self) -> ObjectId {
        Resource::CONFIG_MAP.object(&self.namespace, "saltern-products")
    }
}

#[async_trait]
impl LiveQuestion for Products {
    type Answer = serde_json::Value;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<serde_json::Value, Failure> {
        Ok(reader.cluster().get(&self.id()).await?.unwrap_or_default())
    }
}

/// All that is consulted for a host's version of one product.
#[derive(Clone)]
pub(crate) struct VersionQuery {
    pub(crate) record: RecordOf,
    observe: Option<String>,
    products: Option<Products>,
}

impl VersionQuery {
    pub(crate) fn new(
        settings: &Settings,
        product: &str,
        observe: Option<String>,
        has_cluster: bool,
    ) -> Self {
        let namespace = settings.journal().namespace;
        Self {
            record: RecordOf::new(settings, product),
            observe,
            products: has_cluster.then_some(Products { namespace }),
        }
    }

    /// A command that fails sees nothing, as where the product is not installed.
    pub(crate) fn observed(&self, facts: &Facts) -> Observed<Option<Version>> {
        let Some(command) = &self.observe else { return Ok(None) };
        // A test's host goes by its record, which an upgrade moves.
        if facts.is_invented() && facts.given(|it| it.commands.get(command.trim())).is_none() {
            return Ok(None);
        }
        let script = format!(r#"said=$(eval {}) && printf %s "$said"; :"#, quote(command));
        let request =
            Request { timeout: Some(std::time::Duration::from_secs(60)), ..Request::new(script) };
        let output = facts.probe(&Probe { shown: command.clone(), request })?;
        let text = output.text();
        let exact = Version::parse(text.trim().trim_start_matches('v')).ok();
        Ok(exact.or_else(|| version_in(&text)))
    }

    /// What the host has, whatever an unfinished upgrade means it to have.
    pub(crate) fn installed(&self, facts: &Facts) -> Observed<Option<Version>> {
        let record = facts.host(&self.record)?;
        if let Some(observed) = self.observed(facts)? {
            return Ok(Some(observed));
        }
        if let Some(Record { version, target, state, .. }) = record.as_ref() {
            let is_upgraded = state.as_ref().is_some_and(|state| state.starts_with("upgraded"));
            return Ok(Some(target.as_ref().filter(|_| is_upgraded).unwrap_or(version).clone()));
        }
        let Some(products) = &self.products else { return Ok(None) };
        let (all, product) = (facts.live(products)?, &self.record.product);
        let unreadable = |_| {
            Halt::refuse(format!("{} has no readable version of {product}; fix it", products.id()))
        };
        all["data"][product].as_str().map(Version::parse).transpose().map_err(unreadable)
    }

    fn version(&self, facts: &Facts) -> Observed<Option<Version>> {
        match facts.host(&self.record)?.as_ref() {
            Some(Record { target: Some(target), .. }) => Ok(Some(target.clone())),
            Some(Record { state: Some(_), version, .. }) => Ok(Some(version.clone())),
            _ => self.installed(facts),
        }
    }
}

pub(crate) fn module(settings: &Settings) -> Module {
    let product =
        |about| Signature::new(about).required("product", Kind::Text, "As in its `release.yaml`.");
    let version = product("The version that this host should have: the target version once an upgrade has reached the host, else the observed or last completed one.")
        .optional("default", Kind::Text, "For a host with no version. Without it, that is an error.")
        .optional("observe", Kind::Text, "A command that prints the version. By default, the one that the project's releases give.");
    let state = product(
        "This host's state in an unfinished upgrade, such as `waiting` or `upgraded`; or nothing.",
    );
    let (settings, releases) =
        (Arc::new(settings.clone()), OnceLock::<Vec<(Release, OnceLock<_>)>>::new());
    let for_state = settings.clone();
    let version = FunctionSpec::lookup(version, move |args, facts| {
        let product = named_product(args)?;
        if let Some((_, version)) = settings.installs.as_ref().filter(|(name, _)| name == product) {
            return Ok(version.to_string().into());
        }
        let releases = releases.get_or_init(|| {
            catalog::usable(&settings.folder).into_iter().map(|it| (it, OnceLock::new())).collect()
        });
        let is_likelier = |it: &Release| {
            it.folder().is_some_and(|place| place.is_file() == settings.signers.is_some())
        };
        let newest = releases.iter().filter(|(release, _)| release.product == product).max_by_key(
            |(release, _)| (release.is_on_disk(), &release.version, is_likelier(release)),
        );
        let observe = match (args.text("observe"), newest) {
            (None, Some((release @ Release { observe: Some(command), .. }, signed))) => {
                let signed = signed.get_or_init(|| release.check_signature(&settings)).as_ref();
                signed
                    .map_err(|error| Halt::refuse(format!("its `observe` is not run: {error}")))?;
                Some(command.clone())
            }
            (given, _) => given.map(String::from),
        };
        let has_cluster = settings.cluster_choice() == Some(true);
        let found = VersionQuery::new(&settings, product, observe, has_cluster)
            .version(facts)?
            .map(|version| version.to_string());
        let unknown = || {
            Halt::refuse(format!(
                "this host has no version of {product}; give `default`, or `observe` with a command that prints it"
            ))
        };
        found.or(args.text("default").map(String::from)).map(Value::from).ok_or_else(unknown)
    });
    let declared_as: fn(&saltern_contract::Args) -> String =
        |args| declared_as(args.required_text("product"));
    let version = FunctionSpec { declared_version: Some(declared_as), ..version };
    let state = FunctionSpec::lookup(state, move |args, facts| {
        let record = facts.host(&RecordOf::new(&for_state, named_product(args)?))?;
        Ok(Option::as_ref(&record).and_then(|record| record.state.clone()).into())
    });
    Module::built_in("release", "Each host's version of a product.")
        .function("version", version)
        .function("state", state)
}

/// The name under which a review declares a product's version on a host.
pub(crate) fn declared_as(product: &str) -> String {
    format!("release {product}")
}

fn named_product(args: &saltern_contract::Args) -> Observed<&str> {
    let product = args.required_text("product");
    check_product(product).map(|()| product).map_err(|error| Halt::refuse(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_stays_readable_and_a_later_one_is_refused() {
        let frozen =
            r#"{"format":1,"version":"2.4.1","target":"2.4.2","state":"upgrading","run":"r"}"#;
        assert_eq!(Record::parse(frozen).unwrap().target, Some(Version::new(2, 4, 2)));
        assert!(Record::parse(r#"{"format":2}"#).unwrap_err().contains("upgrade saltern"));
        assert!(Record::parse("").is_err());
    }
}
