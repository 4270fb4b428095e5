//! Salt's environments: the roots of each, and which of them a run is in.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{
    BASE, Diagnostic, Environments, FileTree, Layers, SourceError, in_environment,
};

use super::settings::{Roots, Settings};
use super::untrusted::Fence;
use super::{Project, missing};

pub(super) fn as_one(
    all: &IndexMap<String, Layers>,
    under_each: Option<Arc<dyn FileTree>>,
    current: Option<&str>,
) -> Arc<dyn FileTree> {
    let whole = |(name, own): (&String, &Layers)| {
        let layers = own.0.iter().cloned().chain(under_each.clone()).collect();
        (name.clone(), Arc::new(Layers(layers)) as _)
    };
    Arc::new(Environments {
        current: current.unwrap_or(BASE).into(),
        trees: all.iter().map(whole).collect(),
    })
}

/// Adds `base` to the others, and moves to the one that the run names.
pub(super) fn resolve(settings: &mut Settings, fence: &Fence) -> Result<(), Diagnostic> {
    if settings.environments.contains_key(BASE) {
        let error = Diagnostic::error(
            saltern_model::Code::InvalidSetting,
            "`environments` must not list `base`",
        );
        return Err(error.hint(
            "set the roots of `base` with `states` and `pillar_root`, at the top of saltern.yaml",
        ));
    }
    for Roots { states, pillar_root } in settings.environments.values() {
        states.iter().chain(pillar_root).try_for_each(|root| fence.admit(root).map(drop))?;
    }
    let base = Roots { states: settings.states.clone(), pillar_root: settings.pillar_root.clone() };
    settings.environments.shift_insert(0, BASE.into(), base);
    choose(settings)
}

fn choose(settings: &mut Settings) -> Result<(), Diagnostic> {
    let roots = |name: Option<&str>, which: fn(&Roots) -> &Vec<_>| {
        let name = name.unwrap_or(BASE);
        let roots = settings.environments.get(name).map(which).filter(|roots| !roots.is_empty());
        let roots = roots.ok_or_else(|| SourceError::NoEnvironment(name.into()))?;
        match roots.iter().find(|root: &&std::path::PathBuf| name != BASE && !root.exists()) {
            Some(root) => Err(missing(root)),
            None => Ok(roots.clone()),
        }
    };
    let states = roots(settings.saltenv.as_deref(), |it| &it.states)?;
    settings.pillar_root = roots(settings.chosen_pillarenv(), |it| &it.pillar_root)?;
    settings.states = states;
    Ok(())
}

impl Project {
    /// With the files and modules of other environments, as a step of an orchestration asks.
    pub fn in_environments(
        &self,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let mut settings = self.settings.clone();
        settings.saltenv = saltenv.map(String::from).or(settings.saltenv);
        settings.pillarenv = pillarenv.map(String::from).or(settings.pillarenv);
        choose(&mut settings)?;
        Self::assemble(settings, self.parts.clone(), self.secrets.clone())
    }

    /// The paths in `tree` of the files on disk that environments other than `library`'s have.
    pub fn files_beside(library: &saltern_playbook::Library, tree: &dyn FileTree) -> Vec<String> {
        let others = library.environments().skip(1);
        let paths = others.flat_map(|other| tree.list(&in_environment(other.name(), "")));
        paths.filter(|path| tree.find(path).is_ok_and(|file| file.on_disk.is_some())).collect()
    }
}
