//! The declaration of `mine.get`, which the fleet answers.

use saltern_contract::{FunctionSpec, Halt, Kind, Module, Parameter, Signature};

pub(crate) const MINE_GET: &str = "mine.get";

pub(super) fn module() -> Module {
    let target_type =
        Parameter::new("tgt_type", Kind::Text, "How `tgt` is read; `glob` by default.");
    let signature =
        Signature::new("A function's answer from each matching host of the whole roster.")
            .required("tgt", Kind::list_of(Kind::Text), "The hosts to ask.")
            .required(
                "fun",
                Kind::Text,
                "A key of `mine_functions`, or any function that only reads.",
            )
            .with(target_type.alias("expr_form"))
            .flag("exclude_minion", false, "Leaves out the host that asks.")
            .flag(
                "undeclared",
                false,
                "With --local too, answers a function that `mine_functions` lacks.",
            );
    // The fleet answers this one itself; a single host's facts cannot.
    let get = FunctionSpec::lookup(signature, |_, _| {
        Err(Halt::refuse("only a template can ask the mine"))
    });
    Module::built_in("mine", "What other hosts know.").function("get", get)
}
