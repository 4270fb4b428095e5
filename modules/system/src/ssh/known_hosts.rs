//! `ssh_known_hosts.*`: the host keys that a user, or everyone, trusts.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltern_contract::{Args, Decision, Facts, Halt, Kind, Module, Observed, Rule, Signature};
use sha1::{Digest, Sha1};

use super::key_file::KeyFile;
use super::public_key::PublicKey;
use crate::accounts::{existing_user, user_named};
use crate::common::{check_words, join_lines};
use crate::script::{Printed, words};

pub fn module() -> Module {
    let rule = |decide| Rule {
        check: |args| check_words(args, &["name", "enc"]),
        needs: |_| Vec::new(),
        decide,
    };
    let trusted = signature("Trusts a host's key. With no `key`, the host is asked for it.")
        .optional("key", Kind::Text, "The key, in base 64.")
        .optional(
            "fingerprint",
            Kind::Text,
            "What the key must be: `SHA256:...`, or hex digits with colons.",
        )
        .optional(
            "fingerprint_hash_type",
            Kind::Text,
            "Not needed: the hash type is detected from the fingerprint's length.",
        )
        .optional("enc", Kind::Text, "The type of key to ask for.")
        .flag("hash_known_hosts", true, "Store the host's name as a hash.")
        .default("timeout", Kind::Int, 5, "Seconds to wait for the host.");
    Module::built_in("ssh_known_hosts", "The host keys that a user, or everyone, trusts.")
        .state("present", rule(present).state(trusted))
        .state("absent", rule(absent).state(signature("Forgets a host's keys.")))
}

fn signature(about: &str) -> Signature {
    Signature::new(about)
        .optional(
            "user",
            Kind::Text,
            "The user whose known_hosts file to use. By default, the system-wide file.",
        )
        .optional("config", Kind::Text, "The path of another known_hosts file to use.")
        .default("port", Kind::Int, 22, "The host's port.")
}

fn open<'a>(args: &Args, facts: &'a Facts) -> Observed<KeyFile<'a>> {
    match (args.text("user"), args.text("config")) {
        (Some(user), config) => KeyFile::of_user(
            facts,
            &existing_user(facts, user)?,
            config.unwrap_or(".ssh/known_hosts"),
        ),
        (None, Some(path)) if !path.starts_with('/') => {
            Err(Halt::refuse("with no `user`, `config` must be an absolute path"))
        }
        (None, config) => KeyFile::of_host(facts, config.unwrap_or("/etc/ssh/ssh_known_hosts")),
    }
}

fn listed_name(args: &Args) -> String {
    // ssh looks a name up in lower case.
    let name = args.name().to_lowercase();
    match args.int("port") {
        Some(22) | None => name,
        Some(port) => format!("[{name}]:{port}"),
    }
}

/// HMAC-SHA1, in OpenSSH's form.
fn hashed(name: &str, salt: &[u8]) -> String {
    let padded = |mask: u8| -> Vec<u8> {
        salt.iter().chain(&[0; 64]).take(64).map(|byte| byte ^ mask).collect()
    };
    let inner = Sha1::digest([&padded(0x36), name.as_bytes()].concat());
    let outer = Sha1::digest([padded(0x5c), inner.to_vec()].concat());
    format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(outer))
}

/// The line's key, if the line is for this host.
fn key_for(line: &str, name: &str) -> Option<PublicKey> {
    PublicKey::parse(line).filter(|key| match key.prefix.split('|').nth(2) {
        Some(salt) => {
            BASE64_STANDARD.decode(salt).is_ok_and(|salt| hashed(name, &salt) == key.prefix)
        }
        None => {
            !key.prefix.starts_with('@')
                && key.prefix.split(',').any(|listed| listed.eq_ignore_ascii_case(name))
        }
    })
}

/// A line that lists other hosts too stays for them.
fn without_name(lines: &[String], name: &str, is_meant: impl Fn(PublicKey) -> bool) -> Vec<String> {
    let left = |line: &String| {
        let Some(key) = key_for(line, name).filter(|key| is_meant(key.clone())) else {
            return Some(line.clone());
        };
        let others = key
            .prefix
            .split(',')
            .filter(|it| !it.eq_ignore_ascii_case(name) && !it.starts_with('|'));
        let prefix = others.collect::<Vec<_>>().join(",");
        (!prefix.is_empty()).then(|| PublicKey { prefix, ..key }.to_string())
    };
    lines.iter().filter_map(left).collect()
}

fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (file, name) = (open(args, facts)?, listed_name(args));
    let invalid = || Halt::refuse("`key` is not a public key; give its base 64");
    let given =
        args.text("key").map(|text| PublicKey::parse(text).ok_or_else(invalid)).transpose()?;
    let fits = |key: &PublicKey| {
        given.as_ref().map_or_else(
            || args.text("enc").is_none_or(|kind| key.kind.contains(kind)),
            |given| given.data == key.data,
        ) && args.text("fingerprint").is_none_or(|print| key.has_fingerprint(print))
    };
    if file.lines.iter().filter_map(|line| key_for(line, &name)).any(|key| fits(&key)) {
        return Ok(Decision::done("already present"));
    }
    let mut keys = given.clone().map_or_else(|| scan(args, facts), |key| Ok(vec![key]))?;
    keys.retain(fits);
    if keys.is_empty() {
        return Err(Halt::refuse(format!(
            "no key of {name} has that fingerprint and type; check them with its owner"
        )));
    }
    let is_replaced = |old: PublicKey| keys.iter().any(|key| key.kind == old.kind);
    let mut lines = without_name(&file.lines, &name, is_replaced);
    for key in keys {
        // The salt only has to differ from line to line.
        let salt = Sha1::digest([join_lines(&lines), key.data.clone().into_bytes()].concat());
        let prefix =
            if args.flag("hash_known_hosts") { hashed(&name, &salt) } else { name.clone() };
        lines.push(PublicKey { prefix, ..key }.to_string());
    }
    file.decide(&lines, "already present", ["would trust the key", "trusted the key"])
}

fn scan(args: &Args, facts: &Facts) -> Observed<Vec<PublicKey>> {
    let [port, timeout] =
        ["port", "timeout"].map(|key| args.int(key).unwrap_or_default().to_string());
    let command = format!("ssh-keyscan {}", words(["-p", &port, "-T", &timeout, args.name()]));
    let printed =
        facts.host(&Printed::new(format!("host keys {} {port}", args.name()), command))?;
    let mut keys: Vec<_> =
        printed.iter().flat_map(|text| text.lines()).filter_map(PublicKey::parse).collect();
    keys.sort_by(|left, right| left.kind.cmp(&right.kind));
    match keys.is_empty() {
        true => Err(Halt::refuse(format!(
            "ssh-keyscan got no key from {}; check the name, or give `key`",
            args.name()
        ))),
        false => Ok(keys),
    }
}

fn absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    if let Some(user) = args.text("user")
        && user_named(facts, user)?.is_none()
    {
        return Ok(Decision::done("there is no such user"));
    }
    let (file, name) = (open(args, facts)?, listed_name(args));
    let lines = without_name(&file.lines, &name, |_| true);
    file.decide(&lines, "already absent", ["would forget the host", "forgot the host"])
}
