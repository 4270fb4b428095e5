//! A server's SSH host key comes from the cloud or from us, and is always checked.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_cluster::roll::Membership;
use saltern_contract::Failure;
use saltern_engine::Fleet;
use saltern_model::{Code, Diagnostic, Value};
use saltern_transport::RosterEntry;
use tempfile::NamedTempFile;

use crate::openstack::{Cloud, Instance, Mark};
use crate::wait::Wait;

/// Best first. The last is too long for metadata, so it is read from the console each time.
const KEY_TYPES: [&str; 3] = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa"];
const LONGEST_NOTE: usize = 255;
/// None for an old server whose console no longer shows it: then the user's known_hosts decides.
pub(super) async fn host_key(
    fleet: &Fleet,
    cloud: &Cloud,
    server: &Instance,
    timeout: Duration,
) -> Result<Option<String>, Failure> {
    if let Some(key) = server.mark(Mark::HostKey).and_then(public_key) {
        return Ok(Some(key));
    }
    let next_step = "cloud-init prints them unless `ssh: {emit_keys_to_console: false}` is set; \
                     `host_key: supplied` does not need the console log";
    let mut wait =
        Wait::new(fleet, format!("{server} to print its SSH host keys"), timeout, next_step.into());
    let is_new = server.is_marked(Membership::Joining);
    let key = loop {
        match cloud.console_log(&server.id).await.map(|log| key_in(&log)) {
            Ok(Some(key)) => break key,
            _ if !is_new => return Ok(None),
            Ok(None) => wait.not_yet("its console log has none".into()).await?,
            Err(error) => wait.despite(error.into()).await?,
        }
    };
    if key.len() <= LONGEST_NOTE {
        server.set_mark(fleet, cloud, Mark::HostKey, &key).await?;
    }
    Ok(Some(key))
}

/// Makes this the only key that ssh accepts. It takes the first value of each option.
pub(super) fn pin(
    entry: &mut RosterEntry,
    server: &Instance,
    key: &str,
) -> std::io::Result<NamedTempFile> {
    let alias: String = server.id.chars().filter(char::is_ascii_alphanumeric).collect();
    let mut file = NamedTempFile::with_prefix("saltern-host-key-")?;
    writeln!(file, "{alias} {key}")?;
    let options = [
        "StrictHostKeyChecking=yes".into(),
        format!("HostKeyAlias={alias}"),
        format!("UserKnownHostsFile=\"{}\"", file.path().to_string_lossy().replace('%', "%%")),
        "GlobalKnownHostsFile=/dev/null".into(),
        "UpdateHostKeys=no".into(),
        "CheckHostIP=no".into(),
    ];
    entry.login.ssh_options.splice(..0, options);
    Ok(file)
}

/// The type and the key of a line, without what stands before and after them.
fn public_key(line: &str) -> Option<String> {
    let mut words = line.split_whitespace().skip_while(|word| !KEY_TYPES.contains(word));
    let (kind, key) = (words.next()?, words.next()?);
    // A key names its own type and says how long its parts are, so one that was cut short shows.
    let blob = BASE64_STANDARD.decode(key).ok()?;
    let (mut rest, mut parts) = (blob.as_slice(), Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let (part, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        parts.push(part);
        rest = after;
    }
    (rest.is_empty() && parts.len() > 1 && parts.first() == Some(&kind.as_bytes()))
        .then(|| format!("{kind} {key}"))
}

/// The best key in the last whole block that cloud-init has printed.
fn key_in(log: &str) -> Option<String> {
    let (before, _) = log.rsplit_once("-----END SSH HOST KEY KEYS-----")?;
    let (_, block) = before.rsplit_once("-----BEGIN SSH HOST KEY KEYS-----")?;
    block
        .lines()
        .filter_map(public_key)
        .min_by_key(|key| KEY_TYPES.iter().position(|kind| key.starts_with(kind)))
}

pub(crate) struct KeyPair {
    private: String,
    pub public: String,
}

impl KeyPair {
    pub fn sample(letter: char) -> Self {
        Self { private: format!("private {letter}\n"), public: format!("ssh-ed25519 {letter}") }
    }

    pub async fn generate(fleet: &Fleet) -> Result<Self, Diagnostic> {
        let generating = async {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("key");
            let mut keygen = tokio::process::Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(&path);
            let output = keygen.stdin(Stdio::null()).output().await?;
            if !output.status.success() {
                return Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr)));
            }
            let public = std::fs::read_to_string(path.with_extension("pub"))?.trim().into();
            Ok(Self { private: std::fs::read_to_string(path)?, public })
        };
        let pair = generating.await.map_err(|error| {
            Diagnostic::error(
                Code::NoHostKey,
                format!("ssh-keygen could not make a host key: {error}"),
            )
            .hint("install the OpenSSH client")
        })?;
        fleet.project.secrets.add(&pair.private);
        Ok(pair)
    }

    pub fn to_value(&self) -> Value {
        Value::map([("private", &self.private), ("public", &self.public)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(kind: &str, byte: u8) -> String {
        let parts = [kind.as_bytes(), &[byte; 32]];
        let blob = parts.map(|part| [&(part.len() as u32).to_be_bytes(), part].concat()).concat();
        format!("{kind} {}", BASE64_STANDARD.encode(blob))
    }

    fn block(lines: &[&str]) -> String {
        format!(
            "-----BEGIN SSH HOST KEY KEYS-----\r\n{}\r\n-----END SSH HOST KEY KEYS-----\r\n",
            lines.join("\r\n")
        )
    }

    #[test]
    fn the_best_key_of_the_last_boot_is_taken() {
        let (old, rsa, new) = (key("ssh-ed25519", 1), key("ssh-rsa", 2), key("ssh-ed25519", 3));
        let log = block(&[&old]) + &block(&[&rsa, &format!("[ 9.1] cloud-init[7]: {new} root@a")]);
        assert_eq!(key_in(&log), Some(new));
    }

    #[test]
    fn a_key_outside_the_block_or_cut_short_is_not() {
        let whole = key("ssh-ed25519", 1);
        assert_eq!(key_in(&format!("authorized: {whole}\n{}", block(&[]))), None);
        assert_eq!(key_in(&block(&[&whole[..whole.len() - 8]])), None);
        assert_eq!(key_in(&format!("-----BEGIN SSH HOST KEY KEYS-----\n{whole}\n")), None);
    }
}
