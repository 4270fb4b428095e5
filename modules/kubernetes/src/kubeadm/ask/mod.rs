//! Questions to kubeadm and the kubelet themselves, also in a version that is not installed.

pub mod kubeadm;
pub mod kubelet;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use saltern_cluster::node::version_of;
use saltern_contract::files::sha256;
use saltern_contract::{
    Args, Facts, Failure, FailureKind, FunctionSpec, Halt, HostQuestion, Kind, Observed, Signature,
};
use saltern_model::Value;
use saltern_system::Package;
use saltern_transport::{Input, Output, Request, quote};
use semver::Version;

use super::folder::Folder;
use super::installation::{Inspect, PATH, parts};
use super::programs::Reports;

/// pkgs.k8s.io and its mirrors have a repository for each minor.
const REPOSITORY: &str = r"(core(?::|%3[aA])?/stable(?::|%3[aA])?/v)1\.\d+";
const LONGEST_FETCH: std::time::Duration = std::time::Duration::from_secs(900);

/// The parts of what a program has said, or why it could not be asked.
pub type Answer = Result<Arc<BTreeMap<String, String>>, String>;

/// A script that has `$program`, and a folder `$scratch` that goes when it ends.
#[derive(Clone)]
pub struct Ask {
    name: &'static str,
    /// Sets `$program`.
    fetch: String,
    input: Option<PathBuf>,
    script: String,
}

impl Ask {
    pub fn installed(name: &'static str, script: &str, facts: &Facts) -> Observed<Answer> {
        let fetch = format!("program=$(command -v {name}) || refuse 'it is not on the PATH'");
        Self { name, fetch, input: None, script: script.into() }.answer(facts)
    }

    /// The installed one if it has that version, or else one from the folder or the repository.
    pub fn version(
        name: &'static str,
        version: &Version,
        script: &str,
        args: &Args,
        facts: &Facts,
    ) -> Observed<Answer> {
        let host = facts.host(&Inspect)?;
        let reports = |path: &str| Reports {
            program: name.into(),
            path: path.into(),
            version: version.clone(),
        };
        if let Some(path) = host.path(name)
            && *facts.host(&reports(path))?
        {
            return Self::installed(name, script, facts);
        }
        let (fetch, input) = match Folder::of(args, version, &host) {
            Some(folder) => {
                let contents = facts.live(&folder)?;
                let Some(file) = contents.program(name) else {
                    return Ok(Err(format!(
                        "{} has no {name} with a matching checksum",
                        contents.place.display()
                    )));
                };
                (
                    format!("program=$scratch/{name}; receive {}", file.sha256),
                    Some(file.path.clone()),
                )
            }
            None if host.manager().is_none() => {
                return Ok(Err(format!(
                    "{name} {version} is neither in a package nor in a folder"
                )));
            }
            None => {
                let replacement = repository_of(&format!("{}.{}", version.major, version.minor));
                let package = Package { name, pattern: REPOSITORY, replacement: &replacement };
                let unpacking = match softly(package.unpacking(&format!("{version}-*"), facts))? {
                    Ok(script) => script,
                    Err(cause) => return Ok(Err(cause)),
                };
                (
                    format!(
                        "program=$scratch/root/usr/bin/{name}\n({unpacking}\n) >&2\n[ $? = 0 ] || exit"
                    ),
                    None,
                )
            }
        };
        let is_right = Reports::command(name, r#""$program""#, version);
        let fetch =
            format!("{fetch}\n{is_right} || refuse 'it does not run here, or is not {version}'");
        Self { name, fetch, input, script: script.into() }.answer(facts)
    }

    fn answer(&self, facts: &Facts) -> Observed<Answer> {
        softly(facts.host(self))
    }
}

fn repository_of(minor: &str) -> String {
    format!(r"\g<1>{minor}")
}

/// A failure as an answer, in one line.
fn softly<T>(observed: Observed<T>) -> Observed<Result<T, String>> {
    match observed {
        Err(Halt::Failed(failure)) if failure.kind == FailureKind::Failed => {
            Ok(Err(failure.message.replace('\n', " ")))
        }
        other => other.map(Ok),
    }
}

/// Messages show a question, and the script may hold a secret.
impl fmt::Debug for Ask {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.name, sha256(self.script().as_bytes()))
    }
}

impl HostQuestion for Ask {
    type Answer = BTreeMap<String, String>;

    fn name(&self) -> Option<String> {
        Some(format!("ask {} {:.16}", self.name, sha256(self.script().as_bytes())))
    }

    fn script(&self) -> String {
        format!("{PATH}{}{}\n{}\n:", include_str!("scratch.sh"), self.fetch, self.script)
    }

    fn request(&self) -> Request {
        let input = self.input.clone().map_or(Input::None, Input::File);
        Request { timeout: Some(LONGEST_FETCH), ..Request::new(self.script()) }
            .input(input)
            .leaves_no_process()
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let said = output.error_text();
        let cause = said.lines().last().unwrap_or("it gave no reason");
        match output.succeeded() {
            true => Ok(parts(&output)),
            false => {
                Err(Failure::new(format!("{} could not be fetched and run: {cause}", self.name)))
            }
        }
    }
}

/// A line of shell that writes a text to a file in `$scratch`.
fn write(file: &str, text: &str) -> String {
    format!("printf %s {} >\"$scratch/{file}\"\n", quote(text))
}

/// What a Go program gave as its reason, less its log lines and its pointers to more.
pub fn complaint(said: &str) -> String {
    let is_log = |line: &str| {
        line.starts_with(['I', 'W']) && line.get(1..5).is_some_and(|it| it.parse::<u16>().is_ok())
    };
    let is_noise = |line: &&str| is_log(line) || line.starts_with('[') || line.contains("--v=5");
    let lines: Vec<_> = said.lines().filter(|line| !is_noise(line)).take(4).collect();
    lines.join(" ").trim_start_matches("error: ").chars().take(300).collect()
}

pub fn versions() -> FunctionSpec {
    let signature = Signature::new(
        "The patch releases of a minor version that the host's package repository, or a folder, has.",
    )
    .required("series", Kind::Text, "Such as `1.34`.")
    .optional("options", Kind::Map, "The upgrade's options. Only `folder` is used.");
    FunctionSpec::lookup(signature, |args, facts| {
        let (series, options) = (args.required_text("series"), args.get("options"));
        let offered =
            match options.and_then(|it| it.get("folder")?.as_str()).filter(|it| !it.is_empty()) {
                Some(folder) => Folder::names_in(folder)?,
                None => Package {
                    name: "kubeadm",
                    pattern: REPOSITORY,
                    replacement: &repository_of(series),
                }
                .versions(facts)?,
            };
        let versions = offered.iter().filter_map(|it| version_of(it.split('-').next()?));
        let versions = versions.filter(|it| format!("{}.{}", it.major, it.minor) == series);
        Ok(Value::list(versions.map(|version| version.to_string())))
    })
}

/// The cause in the line with which a Go program ended.
pub fn reason_in(line: &str) -> String {
    let line = line.split_once("err=").map_or(line, |(_, reason)| reason);
    let reason = line.trim_start_matches("Error: ").trim_start_matches("panic: ").trim_matches('"');
    reason.replace("\\\"", "\"").chars().take(600).collect()
}
