//! The signing key of an apt repository.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltern_contract::{Args, Context, Facts, Failure, Halt, HostQuestion, Observed};
use saltern_files::Download;
use saltern_model::Diagnostic;
use saltern_transport::Output;

use crate::common::salt_file;
use crate::script::{answer, refuse_unless_simulated};

pub enum Key {
    Known(Arc<[u8]>),
    OnHost(String),
    /// Fetched on every run, so that a key that was renewed reaches the host.
    Remote(Fetched),
}

impl Key {
    pub fn of(args: &Args, context: &Context) -> Result<Option<Self>, Diagnostic> {
        let invalid = |message: &str, hint| Err(args.invalid("key_url", message).hint(hint));
        let url = match (args.text("key_text"), args.text("key_url")) {
            (None, None) => return Ok(None),
            (Some(text), None) => return Ok(Some(Self::Known(text.as_bytes().into()))),
            (Some(_), Some(_)) => {
                return invalid("the key is given twice", "keep `key_text` or `key_url`");
            }
            (None, Some(url)) => url.strip_prefix("file://").unwrap_or(url),
        };
        if url.starts_with("http:") && !args.flag("allow_insecure_key") {
            return invalid("the key would come over plain http", "use https");
        }
        Ok(Some(match Download::new(url, args) {
            Some(download) => Self::Remote(Fetched(download)),
            None if url.starts_with('/') => Self::OnHost(url.into()),
            None => Self::Known(salt_file(args, "key_url", url, context)?),
        }))
    }

    /// The key in the form that apt expects under this name. A dry run may not be able to tell.
    pub fn contents_for(&self, facts: &Facts, path: &str) -> Observed<Option<Vec<u8>>> {
        let found = match self {
            Self::Known(bytes) => Ok(bytes.to_vec()),
            Self::OnHost(path) => facts
                .files()
                .read(path)?
                .map(|bytes| bytes.to_vec())
                .ok_or(format!("{path} does not exist")),
            Self::Remote(download) => Result::clone(&*facts.host(download)?),
        };
        let bytes = match found {
            Ok(bytes) => bytes,
            Err(lack) => return refuse_unless_simulated(facts, lack).map(|()| None),
        };
        let is_binary = bytes.first().is_some_and(|tag| tag & 0x80 != 0);
        match (dearmor(&bytes), path.ends_with(".asc")) {
            (Some(_), true) => Ok(Some(bytes)),
            (Some(binary), false) => Ok(Some(binary)),
            (None, false) if is_binary => Ok(Some(bytes)),
            (None, true) if is_binary => {
                Err(Halt::refuse(format!("the key is binary; end {path} in .gpg")))
            }
            (None, _) => Err(Halt::refuse("that is not an OpenPGP public key; check `key_url`")),
        }
    }
}

/// The bytes of every armoured block, if there is one.
pub fn dearmor(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut binary = Vec::new();
    for block in str::from_utf8(bytes).ok()?.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1) {
        let lines = block.lines().map(str::trim).filter(|line| !line.contains(':'));
        let body: String = lines.take_while(|line| !line.starts_with(['=', '-'])).collect();
        binary.extend(BASE64_STANDARD.decode(body).ok()?);
    }
    (!binary.is_empty()).then_some(binary)
}

#[derive(Clone, Debug)]
pub struct Fetched(Download);

impl HostQuestion for Fetched {
    type Answer = Result<Vec<u8>, String>;

    fn name(&self) -> Option<String> {
        Some(format!("key {:?}", self.0))
    }

    fn script(&self) -> String {
        self.0.command()
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let fetched = answer("fetch the repository's key", &output);
        Ok(fetched.map(|_| output.stdout).map_err(|failure| failure.message))
    }
}
