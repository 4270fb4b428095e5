//! `file.accumulated`: lines that many states give to one template or block.

use saltern_contract::{Context, Decision, Facts, Kind, Observed, Signature, State, StateSpec};
use saltern_model::{Map, Value};

pub fn spec() -> StateSpec {
    let signature = Signature::new(
        "Gives text to the file.managed or file.blockreplace that requires this state. A \
         template finds it in `accumulator[name]`.",
    )
    .required("filename", Kind::Text, "The `name` of the state that takes the text.")
    .required("text", Kind::Any, "One item, or a list.");
    StateSpec::new(signature, |_, _| Ok(Box::new(Accumulated)))
}

struct Accumulated;

impl State for Accumulated {
    fn decide(&self, _: &Facts) -> Observed<Decision> {
        Ok(Decision::done("its text goes to the state that requires it"))
    }
}

/// The items of each accumulator for `filename` that the current state requires.
pub fn gathered(filename: &str, context: &Context) -> Map {
    let mut indexes: Vec<_> = context.state.requisites.iter().flat_map(|it| &it.targets).collect();
    indexes.sort();
    let mut accumulators = Map::default();
    for state in indexes.into_iter().filter_map(|index| context.playbook.get(*index)) {
        let argument = |key: &str| state.args.get(key).map(|argument| &argument.value);
        if state.function != "file.accumulated" || argument("filename") != Some(&filename.into()) {
            continue;
        }
        let list = accumulators.entry(state.name.value.clone()).or_insert(Vec::new().into());
        for item in argument("text").map_or(&[][..], Value::items) {
            match list {
                Value::List(items) if !items.contains(item) => items.push(item.clone()),
                _ => {}
            }
        }
    }
    accumulators
}
