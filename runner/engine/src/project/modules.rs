//! A project's registry: the built-in modules, the program's own, and those under `_modules/`.

use saltern_contract::Module;
use saltern_model::{Code, Diagnostic, FileTree, did_you_mean};
use saltern_modules::{Language, Registry, parse_range};
use saltern_playbook::Library;

use super::settings::Settings;
use super::{Project, load_yaml};

/// The modules of the crates above the engine: the steps of orchestrations and procedures.
pub type ExtraModules = fn(&Settings) -> Vec<Module>;

pub(super) fn registry(
    settings: &Settings,
    extra: ExtraModules,
    tree: &dyn FileTree,
    states: &Library,
) -> Result<Registry, Diagnostic> {
    let mut registry = Registry::built_in();
    super::fleet_functions::modules().into_iter().for_each(|module| registry.add(module));
    extra(settings).into_iter().for_each(|module| registry.add(module));
    registry.load(tree, Language { parse: &|path| states.renderer().parse(path), load_yaml });
    for (module, range) in &settings.modules {
        let range = parse_range(range).map_err(|error| {
            let message = format!("the pin of `{module}` in saltern.yaml: {}", error.message);
            Diagnostic { message, ..error }
        })?;
        registry.pin(module, range);
    }
    Ok(registry)
}

impl Project {
    /// About modules that no host can use, and pins that hold nothing. Under review, also the errors
    /// that would stop a run as soon as it needs a pillar.
    pub fn module_warnings(&self) -> Vec<Diagnostic> {
        let idle =
            self.settings.modules.keys().filter(|name| self.registry.versions_of(name).is_empty());
        let idle = idle.map(|name| {
            let hint = did_you_mean(name, self.registry.names()).unwrap_or("remove the pin".into());
            Diagnostic::warning(
                Code::UnknownModule,
                format!("saltern.yaml pins `{name}`, and no module has that name"),
            )
            .hint(hint)
        });
        let refusals = self.refusals.iter().filter(|_| self.settings.is_under_review).cloned();
        self.registry
            .set_aside()
            .into_iter()
            .chain(idle)
            .chain(self.overridden())
            .chain(refusals)
            .collect()
    }
}
