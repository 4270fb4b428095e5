//! kubeadm, the kubelet and kubectl from a folder. Each is first put beside the old one, so that
//! the change itself is one rename.

use saltern_contract::files::{Attributes, Source, Write, join, parent_of};
use saltern_contract::{
    Args, Change, Decision, Facts, Failure, Findings, Halt, HostQuestion, Kind, Observed, Scope,
    Script, Signature, State, StateSpec,
};
use saltern_transport::{Output, Request, quote};
use semver::Version;

use super::folder::{Contents, Folder};
use super::installation::Inspect;
use crate::check;

const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];

fn with_folder(signature: Signature) -> Signature {
    let mut folder = Folder::parameter();
    folder.required = true;
    check::with_version(signature).with(folder)
}

fn open(args: &Args, facts: &Facts) -> Observed<(Folder, std::sync::Arc<Contents>)> {
    let folder = Folder::of(args, &check::target(args)?, &*facts.host(&Inspect)?);
    let folder = folder.ok_or_else(|| Halt::refuse("`folder` is empty; name one"))?;
    Ok((folder.clone(), facts.live(&folder)?))
}

fn lack(program: &str, version: &Version, folder: &Folder, contents: &Contents) -> String {
    format!(
        "{} is missing; download it from https://dl.k8s.io/release/v{version}/bin/linux/{}/{program}",
        contents.place.join(program).display(),
        folder.architecture
    )
}

pub fn available() -> StateSpec {
    let signature = Signature::new(
        "Checks that a folder has a Kubernetes version's binaries for this host, and that their checksums match.",
    );
    check::spec(with_folder(signature), Scope::Host, |args, facts| {
        let (version, host) = (check::target(args)?, facts.host(&Inspect)?);
        let (folder, contents) = open(args, facts)?;
        let missing = PROGRAMS
            .into_iter()
            .filter(|name| host.path(name).is_some() && contents.program(name).is_none())
            .map(|name| lack(name, &version, &folder, &contents));
        let found = Findings::fine(format!("{} has the binaries", contents.place.display()));
        Ok(found.problems(contents.faults.clone()).problems(missing))
    })
}

pub fn program_installed() -> StateSpec {
    let signature = Signature::new(
        "Replaces a Kubernetes binary on the host with the given version from a folder.",
    )
    .optional("name", Kind::one_of(&PROGRAMS), "The program. The id, by default.");
    let signature = with_folder(signature).flag(
        "only_fetch",
        false,
        "Only copy the new binary next to the old one, without replacing it.",
    );
    StateSpec::new(signature, |args, _| {
        Ok(Box::new(Installed { version: check::version(args)?, args: args.clone() }))
    })
}

struct Installed {
    args: Args,
    version: Version,
}

impl Installed {
    fn reports(&self, path: &str) -> Reports {
        Reports {
            program: self.args.name().into(),
            path: path.into(),
            version: self.version.clone(),
        }
    }

    fn fetch(&self, facts: &Facts, beside: &str, change: Change) -> Observed<Change> {
        let (name, version) = (self.args.name(), &self.version);
        let (folder, contents) = open(&self.args, facts)?;
        let missing = || {
            let lines = contents.faults.iter().cloned();
            let lines = lines.chain([lack(name, version, &folder, &contents)]);
            Halt::refuse(lines.collect::<Vec<_>>().join("\n"))
        };
        let (file, mut files) = (contents.program(name).ok_or_else(missing)?, facts.files());
        if !files.has_digest(beside, &file.sha256)? {
            let source = Source::Disk {
                path: file.path.clone(),
                size: file.size,
                sha256: file.sha256.clone(),
            };
            let attributes = Attributes { mode: Some(0o755), ..Attributes::default() };
            files.write(beside, Write::new(source, attributes))?;
        }
        let wrong = format!(
            "{} is not {name} {version} for {}; put the right binary in the folder",
            file.path.display(),
            folder.architecture
        );
        let reports = self.reports(beside);
        let script = format!(
            "{} || {{ rm -f {}; printf '%s\\n' {} >&2; exit 1; }}",
            reports.script(),
            quote(beside),
            quote(&wrong)
        );
        let trial = Script::new(format!("try {name}"), Request::new(script).leaves_no_process());
        Ok(files
            .add_to(change)
            .action(trial.with_effect(move |it| it.simulate_host(&reports, true))))
    }
}

impl State for Installed {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (name, version, host) = (self.args.name(), &self.version, facts.host(&Inspect)?);
        let path = facts.files().resolve(host.needed_path(name)?)?;
        let beside = join(parent_of(&path), &format!(".{name}.next"));
        let (installed, fetched) = (self.reports(&path), self.reports(&beside));
        if *facts.host(&installed)? {
            return Ok(Decision::done(format!("{path} is at {version}")));
        }
        let (only_fetch, is_fetched) = (self.args.flag("only_fetch"), *facts.host(&fetched)?);
        if only_fetch && is_fetched {
            return Ok(Decision::done(format!("{beside} is at {version}")));
        }
        let (would, did) = if only_fetch { ("fetch", "fetched") } else { ("install", "installed") };
        let change = Change::new(
            format!("would {would} {name} {version}"),
            format!("{did} {name} {version}"),
        )
        .change(did, if only_fetch { &beside } else { &path });
        let change = if is_fetched { change } else { self.fetch(facts, &beside, change)? };
        if only_fetch {
            return Ok(change.into());
        }
        let (from, to) = (quote(&beside), quote(&path));
        let script =
            format!("mv -f {from} {to} && {{ sync {to} {} || sync; }}", quote(parent_of(&path)));
        let rename =
            Script::new(format!("replace {path}"), Request::new(script).leaves_no_process());
        Ok(change.action(rename.with_effect(move |it| it.simulate_host(&installed, true))).into())
    }
}

/// Whether a program runs here and says that it is this version.
#[derive(Clone, Debug)]
pub struct Reports {
    pub program: String,
    pub path: String,
    pub version: Version,
}

impl Reports {
    /// `path` is a shell word.
    pub fn command(program: &str, path: &str, version: &Version) -> String {
        let asking = match program {
            "kubeadm" => "version -o short",
            "kubectl" => "version --client",
            _ => "--version",
        };
        let pattern = format!("v{version}([^0-9]|$)").replace('.', r"\.");
        format!("{path} {asking} 2>/dev/null | grep -Eq {}", quote(&pattern))
    }
}

impl HostQuestion for Reports {
    type Answer = bool;

    fn name(&self) -> Option<String> {
        Some(format!("program {} is {} {}", self.path, self.program, self.version))
    }

    fn script(&self) -> String {
        Self::command(&self.program, &quote(&self.path), &self.version)
    }

    fn parse(&self, output: Output) -> Result<bool, Failure> {
        Ok(output.succeeded())
    }
}
