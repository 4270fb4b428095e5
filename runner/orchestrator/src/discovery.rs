//! What a host that joins has to know of the cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_contract::files::sha256;
use saltern_engine::{Fleet, load_yaml};
use saltern_model::{Code, Diagnostic};
use saltern_transport::kube::Resource;

/// What kubeadm publishes in `kube-public/cluster-info`.
#[derive(Clone)]
pub struct Discovery {
    /// With its port.
    pub endpoint: String,
    pub ca_hash: String,
}

pub async fn discovery(fleet: &Fleet) -> Result<Option<Discovery>, Diagnostic> {
    let info =
        fleet.cluster().get(&Resource::CONFIG_MAP.object("kube-public", "cluster-info")).await;
    let info = info.map_err(|error| Diagnostic::error(Code::ClusterUnreachable, error.message))?;
    Ok(info.and_then(|info| parse(info["data"]["kubeconfig"].as_str()?)))
}

fn parse(kubeconfig: &str) -> Option<Discovery> {
    let kubeconfig = load_yaml(kubeconfig).ok()?;
    let cluster = kubeconfig.get("clusters")?.items().first()?.get("cluster")?;
    let pem = BASE64_STANDARD.decode(cluster.get("certificate-authority-data")?.as_str()?).ok()?;
    let (_, pem) = x509_parser::pem::parse_x509_pem(&pem).ok()?;
    let ca_hash = format!("sha256:{}", sha256(pem.parse_x509().ok()?.public_key().raw));
    let endpoint = cluster.get("server")?.as_str()?.trim_start_matches("https://");
    Some(Discovery { endpoint: endpoint.trim_end_matches('/').into(), ca_hash })
}
