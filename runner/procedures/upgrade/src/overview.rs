//! With no target: what the cluster runs, when that ends, and where it can go.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use saltern_cluster::node::version_of;
use saltern_engine::{Fleet, ReleaseSelector};
use saltern_model::{Code, Diagnostic};
use semver::Version;
use serde::Serialize;

use crate::catalog::{Catalog, KUBERNETES, or_setting};

#[derive(Serialize)]
pub struct Overview {
    /// The API server's.
    pub version: Version,
    /// The Nodes, by their kubelet's version.
    pub kubelets: BTreeMap<Version, Vec<String>>,
    /// Its own minor, and each later one that is known.
    pub minors: Vec<Minor>,
}

#[derive(Serialize)]
pub struct Minor {
    /// `1.34`
    pub minor: String,
    pub end_of_life: Option<Date>,
}

/// None if a target is named, or the project is about another product.
pub async fn overview(
    fleet: &Arc<Fleet>,
    selector: &ReleaseSelector,
) -> Option<Result<Overview, Diagnostic>> {
    let selector = or_setting(selector.clone(), &fleet.project);
    if selector.to.is_some() || selector.release.is_some() {
        return None;
    }
    let catalog = Catalog::of(&fleet.project, None);
    if !catalog.means_kubernetes(selector.product.as_deref()) {
        return None;
    }
    // With no cluster to ask, what is missing is the target.
    fleet.cluster().server().await.ok()?;
    Some(ask(fleet, &catalog).await)
}

/// Whatever the project is about.
pub async fn cluster_overview(fleet: &Fleet) -> Result<Overview, Diagnostic> {
    ask(fleet, &Catalog::of(&fleet.project, None)).await
}

async fn ask(fleet: &Fleet, catalog: &Catalog) -> Result<Overview, Diagnostic> {
    let mut kubelets = BTreeMap::<_, Vec<_>>::new();
    for node in fleet.list_nodes().await? {
        kubelets.entry(node.kubelet.unwrap_or(Version::new(0, 0, 0))).or_default().push(node.name);
    }
    let said = fleet.cluster().version().await.map_err(|error| error.message);
    let version = said.and_then(|it| {
        version_of(&it).ok_or(format!("cannot parse the API server's version, `{it}`"))
    });
    let version = version.map_err(|cause| {
        Diagnostic::error(Code::ClusterUnreachable, cause).hint("try `kubectl version`")
    })?;
    let mut ends = BTreeMap::from([(version.minor, None)]);
    for release in catalog.of_product(KUBERNETES).filter(|it| it.version.minor >= version.minor) {
        let end = ends.entry(release.version.minor).or_default();
        *end = end.or(release.end_of_life);
    }
    let minors = ends
        .into_iter()
        .map(|(minor, end_of_life)| Minor { minor: format!("1.{minor}"), end_of_life });
    Ok(Overview { version, kubelets, minors: minors.collect() })
}
