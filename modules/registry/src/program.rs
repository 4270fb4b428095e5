//! The versions of programs on a host, which `requires` is matched against.

use saltern_contract::{
    Args, Facts, Failure, FunctionSpec, Given, HostQuestion, Kind, Module, Observed, Signature,
};
use saltern_model::Value;
use saltern_transport::{Output, quote};
use semver::Version;

pub const VERSION_FUNCTION: &str = "program.version";

/// Programs that do not take `--version`.
const VERSION_ARGUMENTS: [(&str, &str); 7] = [
    ("kubeadm", "version -o short"),
    ("kubectl", "version --client"),
    ("etcdctl", "version"),
    ("etcdutl", "version"),
    ("helm", "version --short"),
    ("openssl", "version"),
    ("ssh", "-V"),
];

pub(crate) fn module() -> Module {
    let signature =
        Signature::new("A program's version, such as 1.31.2, or nothing if it is not installed.")
            .required("name", Kind::Text, "A name on the `PATH`, or a path.")
            .optional(
                "command",
                Kind::Text,
                "A command that prints the version, if `--version` does not.",
            );
    Module::built_in("program", "Programs on the host.")
        .function("version", FunctionSpec::lookup(signature, version))
}

fn version(args: &Args, facts: &Facts) -> Observed<Value> {
    let question =
        Installed { program: args.name().into(), command: args.text("command").map(String::from) };
    let found = facts.host(&question)?;
    let is_given = facts.given(|given| given.programs.get(args.name())).is_some();
    // A dry run may have simulated a state that installs or replaces this very file.
    if facts.has_simulated() && !is_given {
        let is_untouched = match found.as_ref() {
            Some(found) => {
                facts.files().observed_at(&found.path)?.as_ref() == Some(&found.resolved)
            }
            None => false,
        };
        if !is_untouched {
            facts.mark_uncertain("an earlier state may install or replace the program");
        }
    }
    Ok(Option::as_ref(&found)
        .and_then(|found| found.version.as_ref())
        .map(Version::to_string)
        .into())
}

#[derive(Clone, Debug)]
struct Installed {
    program: String,
    command: Option<String>,
}

struct Found {
    path: String,
    resolved: String,
    version: Option<Version>,
}

impl HostQuestion for Installed {
    type Answer = Option<Found>;

    fn name(&self) -> Option<String> {
        let command = self.command.iter().map(|command| format!(" by {command}"));
        Some(format!("program {}{}", self.program, command.collect::<String>()))
    }

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        let Some(version) = given.programs.get(&self.program) else {
            return given.is_whole().then_some(None);
        };
        let path = format!("/usr/bin/{}", self.program);
        Some(version.as_deref().map(|it| Found {
            resolved: path.clone(),
            path,
            version: version_in(it),
        }))
    }

    fn script(&self) -> String {
        let base = self.program.rsplit('/').next();
        let special = VERSION_ARGUMENTS.iter().find(|(name, _)| Some(*name) == base);
        let usual =
            format!(r#""$path" {}"#, special.map_or("--version", |(_, arguments)| arguments));
        let command = quote(self.command.as_deref().unwrap_or(&usual));
        format!(
            r#"path=$(command -v -- {}) || exit 0
printf '%s\n' "$path" "$(readlink -f -- "$path")"
export ETCDCTL_API=3
said=$(eval {command} 2>&1) && printf '%s\n' "$said""#,
            quote(&self.program)
        )
    }

    fn parse(&self, output: Output) -> Result<Option<Found>, Failure> {
        let text = output.text();
        let mut lines = text.splitn(3, '\n');
        let Some((path, resolved)) = lines.next().zip(lines.next()) else { return Ok(None) };
        Ok(Some(Found {
            path: path.into(),
            resolved: resolved.into(),
            version: lines.next().and_then(version_in),
        }))
    }
}

/// The first version in a program's words or a package's version, less any epoch or suffix.
pub fn version_in(text: &str) -> Option<Version> {
    let mut runs = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    let dotted = runs.find_map(|run| {
        let mut numbers = run.split('.').map(|part| part.parse().ok());
        Some(Version::new(
            numbers.next()??,
            numbers.next()??,
            numbers.next().flatten().unwrap_or(0),
        ))
    });
    dotted.or_else(|| {
        let major =
            text.split_whitespace().find_map(|word| word.trim_start_matches('v').parse().ok())?;
        Some(Version::new(major, 0, 0))
    })
}

#[cfg(test)]
mod tests {
    use super::version_in;

    #[test]
    fn a_version_is_found_in_what_programs_and_packages_say() {
        for (said, version) in [
            ("Kubernetes v1.31.10", "1.31.10"),
            ("etcdctl version: 3.5.16\nAPI version: 3.5", "3.5.16"),
            ("k3s v1.30", "1.30.0"),
            ("5:1.31.2-1.1", "1.31.2"),
            ("1.31.*", "1.31.0"),
            ("systemd 252", "252.0.0"),
        ] {
            assert_eq!(version_in(said).unwrap().to_string(), version);
        }
        assert_eq!(version_in("usage: tool FILE"), None);
    }
}
