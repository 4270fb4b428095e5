//! Finding a state or function by its dotted name.

use indexmap::IndexMap;
use saltern_contract::{FunctionSpec, Module, StateSpec};

pub struct Registry {
    modules: IndexMap<String, Module>,
}

impl Registry {
    pub fn built_in() -> Self {
        let families = [
            saltern_etcd::modules(),
            saltern_files::modules(),
            saltern_kubernetes::modules(),
            saltern_system::modules(),
            vec![crate::module_run::module()],
        ];
        let mut registry = Self { modules: IndexMap::new() };
        families.into_iter().flatten().for_each(|module| registry.add(module));
        registry
    }

    /// Parts of one module may come from several crates.
    pub fn add(&mut self, module: Module) {
        match self.modules.get_mut(&module.name) {
            Some(known) => {
                known.states.extend(module.states);
                known.functions.extend(module.functions);
            }
            None => drop(self.modules.insert_sorted(module.name.clone(), module)),
        }
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.values()
    }

    pub fn state(&self, dotted: &str) -> Option<&StateSpec> {
        let (module, name) = dotted.split_once('.')?;
        self.modules.get(module)?.states.get(name)
    }

    pub fn function(&self, dotted: &str) -> Option<&FunctionSpec> {
        let (module, name) = dotted.split_once('.')?;
        self.modules.get(module)?.functions.get(name)
    }

    pub fn state_names(&self) -> Vec<String> {
        self.modules().flat_map(|module| dotted(module, module.states.keys())).collect()
    }

    pub fn function_names(&self) -> Vec<String> {
        self.modules().flat_map(|module| dotted(module, module.functions.keys())).collect()
    }
}

fn dotted<'a>(module: &Module, names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.map(|name| format!("{}.{name}", module.name)).collect()
}
