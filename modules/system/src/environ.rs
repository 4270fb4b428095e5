//! `environ.*`: the variables that commands on the host start with.

use saltern_contract::{Failure, FunctionSpec, Given, HostQuestion, Kind, Module, Signature};
use saltern_model::Value;
use saltern_transport::Output;

use crate::script::answer;

pub fn module() -> Module {
    let named = |about| Signature::new(about).required("key", Kind::Text, "The variable.");
    let get = named("A variable's value.").default(
        "default",
        Kind::Any,
        "",
        "The answer if it is not set.",
    );
    let has =
        named("Whether a variable is set.").optional("value", Kind::Text, "And has this value.");
    Module::built_in("environ", "The variables that commands on the host start with.")
        .function(
            "get",
            FunctionSpec::lookup(get, |args, facts| {
                Ok(facts
                    .host(&Environment)?
                    .get(args.required_text("key"))
                    .or(args.get("default"))
                    .cloned()
                    .into())
            }),
        )
        .function(
            "has_value",
            FunctionSpec::lookup(has, |args, facts| {
                let all = facts.host(&Environment)?;
                let found = all.get(args.required_text("key"));
                Ok(found
                    .is_some_and(|found| args.get("value").is_none_or(|value| value == found))
                    .into())
            }),
        )
        .function(
            "items",
            FunctionSpec::lookup(Signature::new("Every variable."), |_, facts| {
                Ok(Value::clone(&*facts.host(&Environment)?))
            }),
        )
}

#[derive(Clone, Debug)]
struct Environment;

impl HostQuestion for Environment {
    type Answer = Value;

    fn given(&self, given: &Given, _: Option<&Value>) -> Option<Value> {
        let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        given.is_whole().then(|| {
            Value::map([("HOME", "/root"), ("USER", "root"), ("LOGNAME", "root"), ("PATH", path)])
        })
    }

    fn script(&self) -> String {
        "env -0 2>/dev/null || cat /proc/self/environ".into()
    }

    fn parse(&self, output: Output) -> Result<Value, Failure> {
        Ok(Value::map(
            answer("read the environment", &output)?
                .split('\0')
                .filter_map(|pair| pair.split_once('=')),
        ))
    }
}
