//! Checksums: as `source_hash` gives them, and of files on the host.

use std::fmt;

use saltern_contract::files::{Files, decode, quote_path};
use saltern_contract::{Args, Context, Facts, Failure, Halt, HostQuestion, Observed};
use saltern_model::Diagnostic;
use saltern_transport::Output;
use sha2::Digest;

use super::{Download, host_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm {
    name: &'static str,
    hex_length: usize,
}

const SHA256: Algorithm = Algorithm { name: "sha256", hex_length: 64 };

impl Algorithm {
    pub const ALL: [Self; 6] = [
        Self { name: "md5", hex_length: 32 },
        Self { name: "sha1", hex_length: 40 },
        Self { name: "sha224", hex_length: 56 },
        SHA256,
        Self { name: "sha384", hex_length: 96 },
        Self { name: "sha512", hex_length: 128 },
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name.eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    fn of_bytes(self, bytes: &[u8]) -> String {
        match self.name {
            "md5" => hex(&md5::Md5::digest(bytes)),
            "sha1" => hex(&sha1::Sha1::digest(bytes)),
            "sha224" => hex(&sha2::Sha224::digest(bytes)),
            "sha384" => hex(&sha2::Sha384::digest(bytes)),
            "sha512" => hex(&sha2::Sha512::digest(bytes)),
            _ => hex(&sha2::Sha256::digest(bytes)),
        }
    }

    /// `None` if there is no such file.
    pub fn of_file(self, facts: &Facts, files: &Files, path: &str) -> Observed<Option<String>> {
        if self == SHA256 {
            return files.digest(path);
        }
        Ok(match files.observed_at(path)? {
            Some(path) => Some(facts.host(&Sum { algorithm: self, path })?.to_string()),
            None => files.read(path)?.map(|bytes| self.of_bytes(&bytes)),
        })
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Clone, Debug)]
struct Sum {
    algorithm: Algorithm,
    path: String,
}

impl HostQuestion for Sum {
    type Answer = String;

    fn name(&self) -> Option<String> {
        Some(format!("{}sum {}", self.algorithm.name, self.path))
    }

    fn script(&self) -> String {
        format!("{}sum <{}", self.algorithm.name, quote_path(&self.path))
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        let found = Checksum::first_in(&output.text()).filter(|_| output.succeeded());
        let failure = || Failure::of_command(&format!("read {}", self.path), &output);
        found.map(|checksum| checksum.hex).ok_or_else(failure)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub hex: String,
}

impl fmt::Display for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.algorithm.name, self.hex)
    }
}

impl Checksum {
    pub fn sha256(hex: String) -> Self {
        Self { algorithm: SHA256, hex }
    }

    pub fn as_sha256(&self) -> Option<&str> {
        (self.algorithm == SHA256).then_some(&self.hex)
    }

    /// `sha256=HEX`, or the digits alone, whose length tells the algorithm.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, hex) = text.trim().split_once(['=', ':']).unwrap_or(("", text.trim()));
        let algorithm = Algorithm::ALL.into_iter().find(|known| known.hex_length == hex.len())?;
        let fits = name.is_empty() || Algorithm::named(name) == Some(algorithm);
        (fits && hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .then(|| Self { algorithm, hex: hex.to_lowercase() })
    }

    pub fn first_in(text: &str) -> Option<Self> {
        text.split(|character: char| !character.is_ascii_alphanumeric()).find_map(Self::parse)
    }

    /// From a file of checksums: the line with the first of `names` that is there, or else the
    /// only checksum.
    fn listed_in(listing: &str, names: &[String]) -> Option<Self> {
        let lines: Vec<_> =
            listing.lines().filter_map(|line| Some((line, Self::first_in(line)?))).collect();
        let is_for = |line: &str, name: &str| {
            let mut words = line.split([' ', '\t', '*', '(', ')']);
            words.any(|word| word == name || word.ends_with(&format!("/{name}")))
        };
        let named = names.iter().find_map(|name| lines.iter().find(|(line, _)| is_for(line, name)));
        named.or(lines.first().filter(|_| lines.len() == 1)).map(|(_, found)| found.clone())
    }

    pub fn is_of(&self, facts: &Facts, files: &Files, path: &str) -> Observed<bool> {
        match self.as_sha256() {
            Some(sha256) => files.has_digest(path, sha256),
            None => Ok(self.algorithm.of_file(facts, files, path)?.as_ref() == Some(&self.hex)),
        }
    }

    pub fn insist_on(&self, facts: &Facts, files: &Files, path: &str) -> Observed<()> {
        match self.algorithm.of_file(facts, files, path)?.unwrap_or_default() {
            found if found == self.hex => Ok(()),
            found => Err(Halt::refuse(format!(
                "the checksum of {path} is {found}, but `source_hash` says {self}"
            ))),
        }
    }
}

/// What `source_hash` says. A listing outside the state tree is read when the state decides.
pub enum Expected {
    Given(Checksum),
    OnHost { path: String, names: Vec<String> },
    AtUrl { download: Download, names: Vec<String> },
}

impl Expected {
    pub fn read(
        hash: &str,
        source: &str,
        args: &Args,
        context: &Context,
    ) -> Result<Self, Diagnostic> {
        let last_part = |path: &str| Some(path.split('?').next()?.rsplit('/').next()?.to_owned());
        let own = args.text_if_declared("source_hash_name").map(str::to_owned);
        let names = [own, last_part(source), last_part(args.name())];
        let names: Vec<_> = names.into_iter().flatten().filter(|name| !name.is_empty()).collect();
        if let Some(path) = saltern_model::salt_path(hash).as_deref() {
            let listing = decode(&context.files.read(path)?);
            let error = || args.invalid("source_hash", not_listed(hash, &names)).hint(NAME_IT);
            return Checksum::listed_in(&listing, &names).map(Self::Given).ok_or_else(error);
        }
        if let Some(path) = host_path(hash) {
            return Ok(Self::OnHost { path: path.into(), names });
        }
        if let Some(download) = Download::new(hash, args) {
            return Ok(Self::AtUrl { download, names });
        }
        Checksum::parse(hash).map(Self::Given).ok_or_else(|| {
            let error = args.invalid("source_hash", format!("`{hash}` is not a checksum"));
            error.hint("write `sha256=` and 64 hex digits, or the location of a checksum file")
        })
    }

    pub fn resolve(&self, facts: &Facts) -> Observed<Checksum> {
        let (listing, place, names) = match self {
            Self::Given(checksum) => return Ok(checksum.clone()),
            Self::OnHost { path, names } => {
                (decode(&facts.files().read(path)?.unwrap_or_default()), path.clone(), names)
            }
            Self::AtUrl { download, names } => {
                (download.piped(facts, "cat")?, download.to_string(), names)
            }
        };
        let refusal = || Halt::refuse(format!("{}; {NAME_IT}", not_listed(&place, names)));
        Checksum::listed_in(&listing, names).ok_or_else(refusal)
    }
}

const NAME_IT: &str = "check that file, or set `source_hash_name` to the name that it uses";

fn not_listed(place: &str, names: &[String]) -> String {
    format!("{place} has no checksum for {}", names.join(" or "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_named_line_and_never_a_neighbour() {
        let (one, two) = ("1".repeat(64), "2".repeat(32));
        let listing = format!("{one} *app.tar.gz.sig\nMD5 (dist/app.tar.gz) = {two}\n");
        let find = |name: &str| Checksum::listed_in(&listing, &[name.into()]);
        assert_eq!(find("app.tar.gz").unwrap().to_string(), format!("md5={two}"));
        assert_eq!(find("other.tar.gz"), None);
        assert_eq!(Checksum::parse(&format!("sha256={two}")), None);
    }
}
