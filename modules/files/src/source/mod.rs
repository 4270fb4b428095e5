//! What `source` names: a file in the state tree, a path on the host, or a URL.

mod checksum;
mod download;
mod template;
mod tree;

use saltern_contract::files::{FileQuery, Files, Source};
use saltern_contract::{Args, Content, Context, Facts, Halt, Kind, Observed, Signature};
use saltern_model::{Code, Diagnostic, SourceError, Value};

use crate::arguments::Mode;
pub use checksum::{Algorithm, Checksum, Expected};
pub use download::{Download, curl_settings};
pub use template::Rendering;
pub use tree::TreeFile;

pub enum Origin {
    Tree(TreeFile),
    Host {
        path: String,
        expected: Option<Expected>,
    },
    /// With no expected checksum only under `skip_verify`.
    Url {
        download: Download,
        expected: Option<Expected>,
    },
}

/// Candidates, of which the first that exists is used. Only host paths can have a successor.
pub struct Origins(Vec<Origin>);

impl Origins {
    /// The candidate that the runner has, if any, and its mode where that is kept.
    pub fn contents(&self, name: &str, mode: &Mode) -> Vec<Content> {
        let Some(Origin::Tree(file)) = self.0.last() else { return Vec::new() };
        let text = match &file.source {
            Source::Bytes(bytes) => Some(bytes.clone()),
            _ => None,
        };
        // Git keeps no more of a mode than this.
        let is_executable = *mode == Mode::OfSource && file.mode & 0o100 != 0;
        let name = if is_executable { format!("{name} (executable)") } else { name.into() };
        vec![Content { name, sha256: file.sha256.clone(), text }]
    }

    pub fn declare(signature: Signature) -> Signature {
        signature
            .optional(
                "source",
                Kind::Any,
                "salt://PATH, a path on the host, or a URL for the host to fetch. Of a list, the \
                 first that exists is used.",
            )
            .optional(
                "source_hash",
                Kind::Text,
                "The checksum of a URL or host source, as `sha256=HEX`, or a file of checksums.",
            )
            .optional(
                "source_hash_name",
                Kind::Text,
                "The file name to look for in the checksum file.",
            )
            .flag("skip_verify", false, "Allow a URL with no checksum. Each run then fetches it.")
            .flag("verify_ssl", true, "Check the server's certificate.")
            .optional(
                "keep_source",
                Kind::Bool,
                "Has no effect: no copy of the source is ever kept.",
            )
            .unsupported(&["use_etag", "signature", "source_hash_sig", "keyring", "gnupghome"])
            .unsupported(&["signed_by_any", "signed_by_all"])
    }

    pub fn read(args: &Args, context: &Context) -> Result<Self, Diagnostic> {
        Self::of(args.list("source"), args, context).map_err(|it| it.at(args.position("source")))
    }

    /// Each candidate is a place, or a map of a place to its checksum.
    pub fn of(candidates: &[Value], args: &Args, context: &Context) -> Result<Self, Diagnostic> {
        let mut origins = Vec::new();
        for candidate in candidates {
            let (place, hash) = match candidate.as_map().and_then(|pair| pair.first()) {
                Some((place, hash)) => (place.to_string(), hash.scalar_text()),
                None => {
                    (candidate.to_string(), args.text_if_declared("source_hash").map(str::to_owned))
                }
            };
            let hash =
                hash.filter(|hash| !hash.is_empty() && !args.flag_if_declared("skip_verify"));
            match Origin::read(&place, hash.as_deref(), args, context)? {
                Some(origin @ Origin::Host { .. }) => origins.push(origin),
                Some(last) => {
                    origins.push(last);
                    break;
                }
                None => {}
            }
        }
        if origins.is_empty() {
            Err(tree::none_exists(candidates, context))
        } else {
            Ok(Self(origins))
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Origin> {
        self.0.iter()
    }

    pub fn choose(&self, files: &Files) -> Observed<&Origin> {
        let mut tried = Vec::new();
        for origin in &self.0 {
            match origin {
                Origin::Host { path, .. } if files.target(path)?.is_none() => tried.push(&**path),
                usable => return Ok(usable),
            }
        }
        Err(Halt::refuse(format!("the source is not on the host: {}", tried.join(", "))))
    }

    /// What is worth fetching ahead.
    pub fn needs(&self) -> impl Iterator<Item = FileQuery> {
        self.0.iter().filter_map(|origin| match origin {
            Origin::Host { path, .. } => Some(FileQuery::Digest(path.clone())),
            _ => None,
        })
    }
}

impl From<TreeFile> for Origins {
    fn from(file: TreeFile) -> Self {
        Self(vec![Origin::Tree(file)])
    }
}

impl Origin {
    /// `None` for a file that the tree lacks.
    fn read(
        place: &str,
        hash: Option<&str>,
        args: &Args,
        context: &Context,
    ) -> Result<Option<Self>, Diagnostic> {
        if let Some(path) = saltern_model::salt_path(place).as_deref() {
            // A template is read whole, so one that is too large is refused before it is hashed.
            let read = if args.flag_if_declared("template") {
                context.files.read(path).map(drop)
            } else {
                Ok(())
            };
            return match read.and_then(|()| TreeFile::open(path, context)) {
                Err(SourceError::Missing(_)) => Ok(None),
                found => Ok(Some(Self::Tree(found?))),
            };
        }
        let expected = hash.map(|hash| Expected::read(hash, place, args, context)).transpose()?;
        if let Some(path) = host_path(place) {
            return Ok(Some(Self::Host { path: path.into(), expected }));
        }
        let Some(download) = Download::new(place, args) else {
            let error = args.invalid("source", format!("`{place}` is not a source"));
            return Err(error.hint("write salt://PATH, an absolute path, or an http(s) or ftp URL"));
        };
        if expected.is_none() && !args.flag_if_declared("skip_verify") {
            let error =
                Diagnostic::error(Code::MissingArgument, format!("{download} has no checksum"));
            return Err(error.hint("add `source_hash: sha256=HEX`, or `skip_verify: true`"));
        }
        Ok(Some(Self::Url { download, expected }))
    }

    pub fn on_host(&self) -> Option<String> {
        if let Self::Host { path, .. } = self { Some(path.clone()) } else { None }
    }

    /// As a message names it, with no password.
    pub fn shown(&self) -> String {
        match self {
            Self::Tree(file) => format!("salt://{}", file.path),
            Self::Host { path, .. } => path.clone(),
            Self::Url { download, .. } => download.to_string(),
        }
    }

    /// The source's checksum. A file on the host that lacks the expected one is refused.
    pub fn checksum(&self, facts: &Facts, files: &Files) -> Observed<Checksum> {
        match self {
            Self::Tree(file) => Ok(Checksum::sha256(file.sha256.clone())),
            Self::Url { expected: Some(expected), .. } => expected.resolve(facts),
            Self::Url { download, expected: None } => download.checksum(facts),
            Self::Host { path, expected } => {
                if let Some(expected) = expected {
                    expected.resolve(facts)?.insist_on(facts, files, path)?;
                }
                Ok(Checksum::sha256(files.digest(path)?.unwrap_or_default()))
            }
        }
    }

    /// How a write gets the bytes that have this checksum.
    pub fn source(&self, checksum: &Checksum) -> Source {
        match self {
            Self::Tree(file) => file.source.clone(),
            Self::Host { path, .. } => Source::Copy(path.clone()),
            Self::Url { download, .. } => Source::Script {
                script: download.save_script(checksum),
                sha256: checksum.as_sha256().map(str::to_owned),
            },
        }
    }
}

fn host_path(place: &str) -> Option<&str> {
    Some(place.strip_prefix("file://").unwrap_or(place)).filter(|path| path.starts_with(['/', '~']))
}
