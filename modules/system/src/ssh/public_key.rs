//! One public key, as a line of `authorized_keys` or `known_hosts` holds it.

use std::fmt;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq)]
pub struct PublicKey {
    /// What stands before the key: its options, or the hosts that it is for.
    pub prefix: String,
    pub kind: String,
    pub data: String,
    pub comment: String,
}

impl PublicKey {
    /// The key is the first word that decodes to one, whatever the options before it hold.
    pub fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        let (data, kind) = line.split_whitespace().find_map(|word| Some((word, kind_of(word)?)))?;
        let (before, comment) = line.split_once(data)?;
        let before = before.trim_end();
        let prefix = if before.is_empty() { before } else { before.strip_suffix(&kind)? };
        Some(Self {
            prefix: prefix.trim_end().into(),
            kind,
            data: data.into(),
            comment: comment.trim().into(),
        })
    }

    /// Enough of it to tell it from others.
    pub fn tail(&self) -> &str {
        self.data.get(self.data.len().saturating_sub(16)..).unwrap_or_default()
    }

    /// A key is a row of fields, each after its length, so one that was cut short shows.
    pub fn is_whole(&self) -> bool {
        let blob = BASE64_STANDARD.decode(&self.data).unwrap_or_default();
        let (mut rest, mut fields) = (blob.as_slice(), 0);
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = usize::try_from(u32::from_be_bytes(*length)).unwrap_or(usize::MAX);
            let Some(after) = after.get(length..) else { return false };
            (rest, fields) = (after, fields + 1);
        }
        rest.is_empty() && fields > 1
    }

    /// Takes OpenSSH's `SHA256:...`, or Salt's hex digits with colons.
    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        let blob = BASE64_STANDARD.decode(&self.data).unwrap_or_default();
        if let Some(encoded) = fingerprint.strip_prefix("SHA256:") {
            return BASE64_STANDARD_NO_PAD.encode(Sha256::digest(&blob))
                == encoded.trim_end_matches('=');
        }
        let digits = fingerprint.trim_start_matches("MD5:").replace(':', "").to_lowercase();
        let digests = [
            Md5::digest(&blob).to_vec(),
            Sha1::digest(&blob).to_vec(),
            Sha256::digest(&blob).to_vec(),
        ];
        digests.iter().any(|digest| {
            digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>() == digits
        })
    }
}

/// A key starts with the name of its own type.
fn kind_of(data: &str) -> Option<String> {
    let blob = BASE64_STANDARD.decode(data).ok()?;
    let (length, rest) = blob.split_first_chunk()?;
    let kind =
        str::from_utf8(rest.get(..usize::try_from(u32::from_be_bytes(*length)).ok()?)?).ok()?;
    let is_plain = kind.chars().all(|letter| letter.is_ascii_graphic());
    (is_plain && ["ssh-", "ecdsa-", "sk-"].iter().any(|start| kind.starts_with(start)))
        .then(|| kind.into())
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = format!("{} {} {} {}", self.prefix, self.kind, self.data, self.comment);
        out.write_str(line.trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_may_hold_spaces_and_the_type_may_be_left_out() {
        let data = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
        let line = format!("command=\"echo ssh-rsa a,b\",no-pty ssh-ed25519 {data} my key");
        let key = PublicKey::parse(&line).unwrap();
        assert_eq!(
            (key.prefix.as_str(), key.to_string()),
            ("command=\"echo ssh-rsa a,b\",no-pty", line)
        );
        assert_eq!(PublicKey::parse(data).unwrap().kind, "ssh-ed25519");
        assert_eq!(PublicKey::parse(&format!("# ssh-ed25519 {data}")), None);
    }
}
