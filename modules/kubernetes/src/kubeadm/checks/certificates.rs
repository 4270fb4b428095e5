//! How long a host's certificates have left.

use jiff::Timestamp;
use saltern_contract::{Args, Facts, Findings, Kind, Observed, Scope, Signature, StateSpec};
use x509_parser::pem::parse_x509_pem;

use crate::check;
use crate::kubeadm::certificates::{ReadCertificates, expiry};
use crate::kubeadm::installation::Inspect;

const WARNING_DAYS: i64 = 30;

pub fn certificates_valid() -> StateSpec {
    let signature = Signature::new(
        "Checks that none of the host's certificates has expired, the kubelet's own included. One with under 30 days left gets a warning.",
    )
    .default("days", Kind::Int, 0, "A certificate that kubeadm can renew must have this many days left.");
    check::spec(signature, Scope::Host, look)
}

fn look(args: &Args, facts: &Facts) -> Observed<Findings> {
    let host = facts.host(&Inspect)?;
    let all = facts.host(&ReadCertificates { folder: host.certificate_folder().into() })?;
    let mut found = Findings::fine("its certificates are valid");
    for certificate in &all.0 {
        let (path, days) = (&certificate.path, certificate.days_left);
        let is_renewable = certificate.signer.is_some() && !all.is_external(certificate);
        let said = match days {
            ..0 => format!("{path} expired at {}", certificate.expires),
            _ => format!("{path} has {days} days left"),
        };
        let said = if is_renewable { said } else { said + ", and kubeadm cannot renew it" };
        if days < 0 || (is_renewable && i128::from(days) < args.int("days").unwrap_or(0)) {
            found.problems.push(said);
        } else if days < WARNING_DAYS {
            found.warnings.push(said);
        }
    }
    let kubelets = parse_x509_pem(host.part("certificate").as_bytes()).ok();
    let expired =
        kubelets.and_then(|(_, pem)| expiry(&pem.contents)).filter(|at| *at < Timestamp::now());
    Ok(found.problems(expired.map(|at| {
        format!(
            "the kubelet's own certificate expired at {at}; make a new /etc/kubernetes/kubelet.conf with \
             `kubeadm kubeconfig user --org system:nodes --client-name system:node:NODE` on a control-plane \
             host, delete /var/lib/kubelet/pki/kubelet-client-*, and restart the kubelet"
        )
    })))
}
