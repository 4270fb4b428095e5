//! The `file.*` functions, for templates, guards, `module.run` and `saltern exec`.

mod changes;
mod contents;
mod entries;
mod find;
mod paths;

use saltern_contract::{Args, Facts, FunctionSpec, Halt, Kind, Module, Observed, Signature};
use saltern_model::Value;

pub use contents::hashutil;

pub fn add_to(module: Module) -> Module {
    let groups = [
        entries::all(),
        contents::all(),
        paths::all(),
        vec![("find", find::spec())],
        changes::all(),
    ];
    groups.into_iter().flatten().fold(module, |module, (name, spec)| module.function(name, spec))
}

type Named = (&'static str, FunctionSpec);

/// The signature of a function whose first argument is a path.
fn on_path(about: &str) -> Signature {
    Signature::new(about).required("path", Kind::Text, "A path on the host.")
}

/// A lookup that is given its `path`.
fn lookup<T: Into<Value>>(
    signature: Signature,
    body: impl Fn(&str, &Args, &Facts) -> Observed<T> + Send + Sync + 'static,
) -> FunctionSpec {
    FunctionSpec::lookup(signature, move |args, facts| {
        body(args.required_text("path"), args, facts).map(Into::into)
    })
}

fn not_there(path: &str) -> Halt {
    Halt::refuse(format!("{path} does not exist"))
}
