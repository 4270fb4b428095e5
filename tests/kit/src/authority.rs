//! A throwaway certificate authority.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::process::run;

pub struct Authority {
    folder: TempDir,
    own: Identity,
}

/// PEM files.
#[derive(Clone)]
pub struct Identity {
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Authority {
    pub fn create() -> Self {
        let folder = TempDir::new().unwrap();
        let (own, mut openssl) = request(folder.path(), "/CN=lab-ca");
        openssl.args(["-addext", "basicConstraints=critical,CA:TRUE"]);
        openssl.args(["-addext", "keyUsage=digitalSignature,keyCertSign"]);
        run(&mut openssl).exits(0);
        Self { folder, own }
    }

    pub fn identity(&self) -> &Identity {
        &self.own
    }

    /// A certificate for both servers and clients. `names` are DNS names and addresses.
    pub fn issue(&self, subject: &str, names: &[&str]) -> Identity {
        let (identity, mut openssl) = request(self.folder.path(), subject);
        openssl.arg("-CA").arg(&self.own.cert).arg("-CAkey").arg(&self.own.key);
        openssl.args(["-addext", "extendedKeyUsage=serverAuth,clientAuth"]);
        if !names.is_empty() {
            let kind = |name: &str| if name.parse::<IpAddr>().is_ok() { "IP" } else { "DNS" };
            let names: Vec<_> = names.iter().map(|name| format!("{}:{name}", kind(name))).collect();
            openssl.arg("-addext").arg(format!("subjectAltName={}", names.join(",")));
        }
        run(&mut openssl).exits(0);
        identity
    }
}

fn request(parent: &Path, subject: &str) -> (Identity, Command) {
    let folder = TempDir::new_in(parent).unwrap().keep();
    let identity = Identity { cert: folder.join("tls.crt"), key: folder.join("tls.key") };
    let mut openssl = Command::new("openssl");
    openssl.args(["req", "-config", "/dev/null", "-x509", "-days", "365", "-subj", subject]);
    openssl.args(["-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
    openssl.arg("-keyout").arg(&identity.key).arg("-out").arg(&identity.cert);
    (identity, openssl)
}
