//! Servers as hosts of a run. A host key comes from the cloud or from us, and is always checked.

use std::io::Write;
use std::process::Stdio;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use saltern_contract::{Args, Failure, Reader, Writer};
use saltern_model::{Code, Diagnostic, Map, Position, Value};
use saltern_openstack::{Cloud, Server};
use saltern_transport::{Roster, RosterEntry};
use tempfile::NamedTempFile;

use super::super::Campaign;
use super::declared::{Declared, Group};
use super::note;
use super::verbs::advice;
use super::wait::{Wait, failure};
use crate::Fleet;
use crate::fleet::Route;

/// Best first. The last is too long for metadata, so it is read from the console each time.
const KEY_TYPES: [&str; 3] = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa"];
const LONGEST_NOTE: usize = 255;
/// How a server of this group is logged in to.
pub(super) fn entry(
    group: &Group,
    name: &str,
    address: &str,
) -> Result<RosterEntry, Vec<Diagnostic>> {
    let mut settings = group.args.get("ssh").cloned().unwrap_or_else(|| Map::new().into());
    settings.merge(Value::map([("host", address)]));
    let roster = Roster::from_value(&Value::map([(name, settings)]), &|_| Position::new("", 0));
    let roster = roster.map_err(|errors| {
        let placed = |error: Diagnostic| {
            let said =
                error.message.split_once(": ").map_or(error.message.as_str(), |(_, said)| said);
            Diagnostic {
                hint: error.hint.clone(),
                ..group.invalid(format!("has a mistake under `ssh`: {said}"))
            }
        };
        errors.into_iter().map(placed).collect::<Vec<_>>()
    })?;
    Ok(roster.hosts.into_values().next().unwrap_or_default())
}

/// `roll.host`
pub(super) async fn admit(
    campaign: &Campaign,
    declared: &Declared,
    args: &Args,
) -> Result<String, Failure> {
    let (fleet, name) = (&campaign.fleet, args.name());
    if campaign.fleet_now(&Value::Null).hosts.get(name).is_some_and(|host| host.has_machine()) {
        return Ok(format!("{name} is a host of this run"));
    }
    let cloud = declared.cloud().map_err(failure)?;
    let server = cloud.server(args.required_text("server_id")).await?;
    let server = server.ok_or_else(|| {
        Failure::new(format!("server {name} is gone; the next roll makes another"))
    })?;
    let group = declared.group(server.note(note::GROUP).unwrap_or_default()).map_err(failure)?;
    let entry = entry(group, name, args.required_text("address"));
    let mut entry = entry
        .map_err(|_| Failure::new(format!("{server} has no name and address that ssh can use")))?;
    let timeout = args.seconds("timeout").unwrap_or_default();
    let key = host_key(fleet, &cloud, &server, timeout).await?;
    let file = key.as_ref().map(|key| pin(&mut entry, &server, key)).transpose();
    let file = file
        .map_err(|error| Failure::new(format!("cannot write a file for the host key: {error}")))?;
    let host = fleet.guest(name, Route::Ssh(Box::new(entry)));
    let mut wait = Wait::new(fleet, format!("{server} to answer over SSH"), timeout, advice(name));
    while let Err(refusal) = host.link.shell().await {
        // Only a new server may be on its way up.
        if server.note(note::STAGE) != Some("joining") {
            return Err(Failure::new(format!("cannot log in to {server}: {refusal}")));
        }
        wait.not_yet(refusal.message).await?;
    }
    campaign.add_host(host, file);
    let key = key.unwrap_or_else(|| "that known_hosts has".into());
    Ok(format!("{name} answers, with the host key {key}"))
}

/// None for an old server whose console no longer shows it: then the user's known_hosts decides.
async fn host_key(
    fleet: &Fleet,
    cloud: &Cloud,
    server: &Server,
    timeout: Duration,
) -> Result<Option<String>, Failure> {
    if let Some(key) = server.note(note::HOST_KEY).and_then(public_key) {
        return Ok(Some(key));
    }
    let next_step = "cloud-init prints them unless `ssh: {emit_keys_to_console: false}` is set; \
                     `host_key: supplied` does without the console";
    let mut wait =
        Wait::new(fleet, format!("{server} to print its SSH host keys"), timeout, next_step.into());
    let is_new = server.note(note::STAGE) == Some("joining");
    let key = loop {
        match cloud.console_log(&server.id).await.map(|log| key_in(&log)) {
            Ok(Some(key)) => break key,
            _ if !is_new => return Ok(None),
            Ok(None) => wait.not_yet("its console log has none".into()).await?,
            Err(error) => wait.despite(error.into()).await?,
        }
    };
    if key.len() <= LONGEST_NOTE {
        let writer = Writer::new(Reader::new(None, fleet.cluster().clone()));
        cloud.set_metadata(&writer, server, &[(note::HOST_KEY.into(), key.clone())].into()).await?;
    }
    Ok(Some(key))
}

/// Makes this the only key that ssh accepts. It takes the first value of each option.
fn pin(entry: &mut RosterEntry, server: &Server, key: &str) -> std::io::Result<NamedTempFile> {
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

pub(super) struct KeyPair {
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
