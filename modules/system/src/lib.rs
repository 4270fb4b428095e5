//! Built-in modules.

use saltern_contract::Module;

pub fn modules() -> Vec<Module> {
    Vec::new()
}

/// The grains of a host, all but `id`, in one round trip.
#[derive(Clone, Debug)]
pub struct Grains;

impl saltern_contract::HostQuestion for Grains {
    type Answer = saltern_model::Value;

    fn script(&self) -> String {
        "uname -s".into()
    }

    fn parse(
        &self,
        output: saltern_transport::Output,
    ) -> Result<Self::Answer, saltern_contract::Failure> {
        Ok(saltern_model::Value::map([("kernel", output.text())]))
    }
}
