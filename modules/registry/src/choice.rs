//! Which version of a module one host gets: the newest that fits the pin and the host.

use saltern_contract::{FunctionSpec, Module, StateSpec};
use saltern_model::{Code, Diagnostic, Severity};
use semver::Version;

use crate::{Candidate, Registry, Requirement};

/// The version of a program on one host, or None if it is not there.
pub type Versions<'a> = &'a dyn Fn(&Requirement) -> Result<Option<Version>, Diagnostic>;

pub struct Choice<'a> {
    pub chosen: Option<&'a Candidate>,
    /// Every version, the newest first, with why it was or was not chosen.
    pub reasons: Vec<(&'a Candidate, String)>,
}

impl Registry {
    /// An error means that the host could not be asked.
    pub fn choose(&self, module: &str, versions: Versions) -> Result<Choice<'_>, Diagnostic> {
        let mut choice = Choice { chosen: None, reasons: Vec::new() };
        for candidate in self.versions_of(module) {
            let (fits, reason) = match choice.chosen {
                Some(_) if candidate.module.is_ok() => (false, "a newer version fits".into()),
                _ => self.judge(candidate, versions)?,
            };
            choice.chosen = choice.chosen.or(fits.then_some(candidate));
            choice.reasons.push((candidate, reason));
        }
        Ok(choice)
    }

    /// The state that this host gets, or None if no version has one of that name.
    pub fn choose_state(
        &self,
        dotted: &str,
        versions: Versions,
    ) -> Result<Option<&StateSpec>, Diagnostic> {
        self.choose_member(dotted, versions, |module, name| module.states.get(name))
    }

    /// As [`Self::choose_state`].
    pub fn choose_function(
        &self,
        dotted: &str,
        versions: Versions,
    ) -> Result<Option<&FunctionSpec>, Diagnostic> {
        self.choose_member(dotted, versions, |module, name| module.functions.get(name))
    }

    fn choose_member<'a, T>(
        &'a self,
        dotted: &str,
        versions: Versions,
        member: impl Fn(&'a Module, &str) -> Option<&'a T>,
    ) -> Result<Option<&'a T>, Diagnostic> {
        let Some((module, name)) = dotted.split_once('.') else { return Ok(None) };
        let found = |candidate: &'a Candidate| member(candidate.module.as_ref().ok()?, name);
        // Every state of every host comes here, and mostly there is nothing to choose.
        if let [only] = self.versions_of(module)
            && only.requires.is_empty()
            && !self.pins.contains_key(module)
            && let Some(found) = found(only)
        {
            return Ok(Some(found));
        }
        let choice = self.choose(module, versions)?;
        if let Some(found) = choice.chosen.and_then(found) {
            return Ok(Some(found));
        }
        let might_have_it = |(candidate, _): &(&'a Candidate, String)| {
            candidate.module.is_err() || found(candidate).is_some()
        };
        if !choice.reasons.iter().any(might_have_it) {
            return Ok(None);
        }
        let trouble = match choice.chosen {
            Some(chosen) => {
                format!("`{dotted}` is not in {}, the version chosen here", chosen.title())
            }
            None => {
                format!("`{dotted}` needs the module `{module}`, and no version of it can be used")
            }
        };
        Err(choice.explain(&trouble))
    }

    fn judge(
        &self,
        candidate: &Candidate,
        versions: Versions,
    ) -> Result<(bool, String), Diagnostic> {
        if let Err(fault) = &candidate.module {
            let place = fault.position.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            return Ok((false, format!("unusable: {}{place}", fault.message)));
        }
        let mut grounds = Vec::new();
        if let Some(pin) = self.pins.get(&candidate.name) {
            if !candidate.version.as_ref().is_some_and(|version| pin.matches(version)) {
                return Ok((false, format!("outside the pin {pin} in saltern.yaml")));
            }
            grounds.push(format!("the pin {pin}"));
        }
        for requirement in &candidate.requires {
            let Requirement { program, range, position, .. } = requirement;
            match versions(requirement)? {
                Some(found) if range.matches(&found) => {
                    grounds.push(format!("{program} {found} (wants {range})"))
                }
                found => {
                    let found = found.map_or("none".into(), |found| found.to_string());
                    return Ok((
                        false,
                        format!("wants {program} {range}, found {found} ({position})"),
                    ));
                }
            }
        }
        let reason = match (grounds.is_empty(), &candidate.origin) {
            (true, None) => "built in".into(),
            (true, Some(_)) => "the newest usable version".into(),
            (false, _) => format!("the newest version that fits {}", grounds.join(" and ")),
        };
        Ok((true, reason))
    }
}

impl Choice<'_> {
    /// A warning if versions are there that work elsewhere, and none fits this host.
    pub fn unsatisfied(&self) -> Option<Diagnostic> {
        let (newest, _) = self.reasons.iter().find(|(candidate, _)| candidate.module.is_ok())?;
        let trouble = format!("module {} cannot be used", newest.name);
        let warning = || Diagnostic {
            severity: Severity::Warning,
            position: newest.origin.clone(),
            ..self.explain(&trouble)
        };
        self.chosen.is_none().then(warning)
    }

    fn explain(&self, trouble: &str) -> Diagnostic {
        let others = self.reasons.iter().filter(|(candidate, _)| {
            !self.chosen.is_some_and(|chosen| std::ptr::eq(chosen, *candidate))
        });
        let others: Vec<_> =
            others.map(|(candidate, reason)| format!("{}: {reason}", candidate.title())).collect();
        let fault = self.reasons.iter().find_map(|(candidate, _)| candidate.module.as_ref().err());
        let hint = match fault.and_then(|fault| fault.hint.as_deref()) {
            Some(hint) => hint,
            None if self.reasons.iter().all(|(candidate, _)| candidate.requires.is_empty()) => {
                "change the pin under `modules` in saltern.yaml, or add a version that fits it"
            }
            None => {
                "install a matching version first; if an earlier state installs one, give that state \
                 `provides: {PROGRAM: VERSION}`"
            }
        };
        Diagnostic::error(Code::UnusableModule, format!("{trouble}; {}", others.join("; ")))
            .hint(hint)
    }
}
