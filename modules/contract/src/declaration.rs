//! What a module offers. This one declaration drives validation, `saltern modules` and the docs.

use std::sync::Arc;

use saltern_model::OrderedMap;
use saltern_model::{CompiledState, Diagnostic, Templates, Value};
use semver::Version;

use crate::{Args, Context, Facts, Kind, Observed, Parameter, Prepare, Prepared, Signature};

/// The newest module API that this runner speaks. It speaks every earlier one too.
pub const MODULE_API: u32 = 2;

#[derive(Clone)]
pub struct Module {
    pub name: String,
    pub version: Version,
    pub api: u32,
    pub about: String,
    pub states: OrderedMap<String, StateSpec>,
    pub functions: OrderedMap<String, FunctionSpec>,
}

impl Module {
    pub fn built_in(name: &str, about: &str) -> Self {
        Self {
            name: name.into(),
            version: Version::new(1, 0, 0),
            api: MODULE_API,
            about: about.into(),
            states: Default::default(),
            functions: OrderedMap::default(),
        }
    }

    pub fn state(mut self, name: &str, spec: StateSpec) -> Self {
        self.states.insert(name.into(), spec);
        self
    }

    pub fn function(mut self, name: &str, spec: FunctionSpec) -> Self {
        self.functions.insert(name.into(), spec);
        self
    }
}

/// What a state acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Host,
    /// Rendered alike for many hosts, it runs once and they share its result.
    Cluster,
    /// Shared as the cluster's states are, but it needs no cluster.
    Cloud,
    /// Nothing at all, as `test.nop`: it needs no host.
    Nothing,
}

impl Scope {
    /// Whether hosts that render it alike share one run of it.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Cluster | Self::Cloud)
    }
}

/// The programs that a state leaves installed, each with its version.
pub type Provides = fn(&CompiledState) -> Vec<(Value, Value)>;

#[derive(Clone)]
pub struct StateSpec {
    pub signature: Signature,
    pub scope: Scope,
    pub body: StateBody,
    /// With these arguments it acts every time, so a resume must not repeat it.
    pub is_command: fn(&Args) -> bool,
    /// Only an orchestration may have it, and the orchestrator does its work.
    pub is_step: bool,
    /// Its arguments that the commands of `unless` and `onlyif` run under too.
    pub guard_arguments: &'static [&'static str],
    pub provides: Provides,
    /// Takes out of its arguments what `show states` must not print.
    pub hide_arguments: Option<fn(&mut Value)>,
}

#[derive(Clone)]
pub enum StateBody {
    Own(Prepare),
    /// Other states: the SLS file at this path in the state tree, rendered with `name` and `args`.
    Playbook(String),
}

impl StateSpec {
    /// A host state.
    pub fn new(
        signature: Signature,
        prepare: impl Fn(&Args, &Context) -> Prepared + Send + Sync + 'static,
    ) -> Self {
        Self::named(signature, Scope::Host, StateBody::Own(Arc::new(prepare)))
    }

    /// A state that acts on whatever the states in `sls` act on.
    pub fn made_of(signature: Signature, sls: String) -> Self {
        Self::named(signature, Scope::Nothing, StateBody::Playbook(sls))
    }

    /// Every state gets `name`, as text unless the signature declares that otherwise.
    fn named(mut signature: Signature, scope: Scope, body: StateBody) -> Self {
        if signature.parameter("name").is_none() {
            let name = Parameter::new("name", Kind::Text, "The id, by default.");
            signature.parameters.insert(0, name);
        }
        Self {
            signature,
            scope,
            body,
            is_command: |_| false,
            is_step: false,
            guard_arguments: &[],
            provides: |_| Vec::new(),
            hide_arguments: None,
        }
    }

    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub fn command(self) -> Self {
        Self { is_command: |_| true, ..self }
    }
}

/// For `salt[...]`, `saltern exec`, `module.run` and `unless: [{fun: ...}]`.
#[derive(Clone)]
pub struct FunctionSpec {
    /// Positional arguments fill the parameters in order.
    pub signature: Signature,
    pub body: FunctionBody,
    /// It answers with a version, which offline is the one declared under this name, if any is.
    pub declared_version: Option<fn(&Args) -> String>,
}

pub(crate) type Lookup = Arc<dyn Fn(&Args, &Facts) -> Observed<Value> + Send + Sync>;

type Macro = Arc<dyn Fn(&Args, &dyn Templates) -> Result<Value, Diagnostic> + Send + Sync>;

#[derive(Clone)]
pub enum FunctionBody {
    /// Only reads, or runs the author's own [`crate::Probe`].
    Lookup(Lookup),
    /// Computed by a template, which may call other functions.
    Template(Macro),
    /// Writes, so it is a state underneath and no template may call it. It returns its outcome's
    /// value, or true if that is null.
    Change(Prepare),
    /// A program on the runner that only reads, and the folder that it starts in.
    Program { command: Vec<String>, folder: std::path::PathBuf },
    /// No single host's facts can answer it, so the engine does.
    Engine(EngineFunction),
    /// It has the grains, the pillar and the mine read again, and returns this.
    Refresh(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineFunction {
    MineGet,
    OnOtherHosts,
    SaltRunner,
    ListHosts,
    RandomText,
    Kustomize,
}

impl FunctionSpec {
    pub fn new(signature: Signature, body: FunctionBody) -> Self {
        Self { signature, body, declared_version: None }
    }

    pub fn lookup(
        signature: Signature,
        body: impl Fn(&Args, &Facts) -> Observed<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::new(signature, FunctionBody::Lookup(Arc::new(body)))
    }

    pub fn change(
        signature: Signature,
        prepare: impl Fn(&Args, &Context) -> Prepared + Send + Sync + 'static,
    ) -> Self {
        Self::new(signature, FunctionBody::Change(Arc::new(prepare)))
    }
}
