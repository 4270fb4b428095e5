//! Many SLS files that no host is given, checked in one compile. Each by itself would have the
//! states that they share checked again and again.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use saltern_engine::{PreparedState, Project};
use saltern_model::{Code, CompiledState, Diagnostic};

use crate::rendering::Rendering;

/// Fewer are as quickly compiled one by one.
const MANY_FILES: usize = 8;

/// Errors that a state has whatever else is in its playbook.
const OF_ONE_STATE: [Code; 7] = [
    Code::UnknownStateFunction,
    Code::UnknownArgument,
    Code::UnsupportedArgument,
    Code::MissingArgument,
    Code::ArgumentType,
    Code::InvalidArgument,
    Code::RemovedApi,
];

/// What `attempt` makes of all the files or, where it fails, of each half of them, and so on.
pub(crate) fn in_groups<T>(names: &[String], attempt: &impl Fn(&[String]) -> Option<T>) -> Vec<T> {
    if names.len() < MANY_FILES || !Project::reuses_work() {
        return Vec::new();
    }
    let halves = || names.chunks(names.len().div_ceil(2)).flat_map(|it| in_groups(it, attempt));
    attempt(names).map_or_else(|| halves().collect(), |all| vec![all])
}

/// What one compile of all the files says of each.
pub(crate) struct Together {
    includes: HashMap<String, Vec<String>>,
    files: HashMap<String, File>,
    /// By the file of a position, the SLS files that have states from it.
    owners: HashMap<String, HashSet<String>>,
    /// The SLS files of each group of states that ask different things of one thing. Whether that
    /// is a contradiction depends on what runs between them.
    rivals: Vec<Vec<String>>,
    /// Any of these may be due to files that do not belong together.
    doubts: Vec<Diagnostic>,
    /// By the SLS of their state, the errors that are no longer in doubt.
    errors: HashMap<String, Vec<Diagnostic>>,
}

/// What an SLS would come to by itself.
pub(crate) struct Alone {
    pub(crate) files: Vec<String>,
    pub(crate) states: usize,
    pub(crate) errors: Vec<Diagnostic>,
}

#[derive(Default)]
struct File {
    states: usize,
    /// The SLS files that its requisites lead to. An empty name is one that cannot be told.
    needs: HashSet<String>,
}

impl Together {
    /// None if a file can make up for a mistake in another.
    pub(crate) fn of(all: &Rendering) -> Option<Self> {
        let prepared = all.in_order();
        let provides = prepared.iter().any(|(_, it)| !it.controls.provides.is_empty());
        let hides_others = |it: &Diagnostic| {
            it.code == Code::NotChecked || it.is_error() && !OF_ONE_STATE.contains(&it.code)
        };
        if all.is_entangled
            || provides
            || !all.has_compiled
            || all.findings.iter().any(hides_others)
        {
            return None;
        }
        let mut files: HashMap<_, _> =
            all.files.iter().map(|it| (it.clone(), File::default())).collect();
        let (mut includes, mut owners) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, HashSet<_>>::new());
        for inclusion in &all.inclusions {
            includes.entry(inclusion.parent.clone()?).or_default().push(inclusion.sls.clone());
        }
        // A composite state's parts have no file of their own.
        prepared.iter().all(|(state, _)| files.contains_key(&state.sls)).then_some(())?;
        for state in &all.states {
            files.get_mut(&state.sls)?.states += 1;
            owners.entry(state.position.file.to_string()).or_default().insert(state.sls.clone());
            for requisite in &state.requisites {
                if requisite.targets.is_empty() {
                    files.get_mut(&state.sls)?.needs.insert(String::new());
                }
                for other in requisite.targets.iter().filter_map(|at| all.states.get(*at)) {
                    let (writer, named) =
                        if requisite.is_turned { (other, state) } else { (state, other) };
                    let needs = &mut files.get_mut(&writer.sls)?.needs;
                    if !needs.contains(&named.sls) {
                        needs.insert(named.sls.clone());
                    }
                }
            }
        }
        let (doubts, errors) = Default::default();
        Some(Self { includes, files, owners, rivals: rivals(&prepared), doubts, errors })
    }

    pub(crate) fn doubting(self, doubts: Vec<Diagnostic>) -> Self {
        Self { doubts, ..self }
    }

    /// An SLS by itself has given these findings, so they are true and are reported.
    pub(crate) fn confirm(&mut self, findings: &[Diagnostic]) {
        for doubt in std::mem::take(&mut self.doubts) {
            let owners = self.owners_of(&doubt).filter(|_| OF_ONE_STATE.contains(&doubt.code));
            match owners.filter(|all| all.len() == 1).and_then(|all| all.iter().next().cloned()) {
                _ if !findings.contains(&doubt) => self.doubts.push(doubt),
                _ if !doubt.is_error() => {}
                Some(sls) => self.errors.entry(sls).or_default().push(doubt),
                None => self.doubts.push(doubt),
            }
        }
    }

    fn owners_of(&self, finding: &Diagnostic) -> Option<&HashSet<String>> {
        self.owners.get(&*finding.position.as_ref()?.file)
    }

    /// None unless the SLS by itself would have no new finding.
    pub(crate) fn clears(&self, name: &str) -> Option<Alone> {
        let (mut family, mut next) = (IndexSet::from([name]), 0);
        while let Some(file) = family.get_index(next).copied() {
            family.extend(self.includes.get(file).into_iter().flatten().map(String::as_str));
            next += 1;
        }
        let files: Vec<_> =
            family.iter().map(|name| self.files.get(*name)).collect::<Option<_>>()?;
        let is_elsewhere = |doubt: &Diagnostic| {
            self.owners_of(doubt).is_some_and(|all| !family.iter().any(|name| all.contains(*name)))
        };
        let is_whole = files.iter().flat_map(|it| &it.needs).all(|it| family.contains(it.as_str()));
        let states = files.iter().map(|file| file.states).sum();
        let has_rivals = self
            .rivals
            .iter()
            .any(|all| all.iter().filter(|it| family.contains(it.as_str())).count() > 1);
        (is_whole && !has_rivals && self.doubts.iter().all(is_elsewhere)).then(|| {
            let errors = family.iter().filter_map(|name| self.errors.get(*name)).flatten();
            let files = family.iter().copied().map(String::from).collect();
            Alone { files, states, errors: errors.cloned().collect() }
        })
    }
}

fn rivals(states: &[(&CompiledState, &PreparedState)]) -> Vec<Vec<String>> {
    let mut asked = HashMap::<_, Vec<_>>::new();
    for (state, prepared) in states {
        let claims = prepared
            .own_state()
            .into_iter()
            .flat_map(|it| it.claims().into_iter().chain(it.edits()));
        for claim in claims {
            asked.entry((claim.thing, claim.aspect)).or_default().push((claim.value, &state.sls));
        }
    }
    let differing =
        asked.into_values().filter(|all| all.windows(2).any(|two| two[0].0 != two[1].0));
    differing.map(|all| all.into_iter().map(|(_, sls)| sls.clone()).collect()).collect()
}
