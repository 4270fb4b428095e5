//! `saltern hosts`

use clap::Args;
use saltern_model::Value;

use super::Ended;
use crate::arguments::Common;
use crate::session::Session;

#[derive(Args)]
pub struct Hosts {
    /// A column, such as `kernelrelease` or `ip4_interfaces:eth0`; repeat it for several
    #[arg(
        long = "grain",
        short,
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "os,osrelease,cpuarch,roles"
    )]
    names: Vec<String>,
}

pub async fn run(common: &Common, Hosts { names }: Hosts) -> Ended {
    let columns = |fleet: std::sync::Arc<_>, host: std::sync::Arc<saltern_engine::Host>| {
        let names = names.clone();
        async move {
            let grains = host.grains(&fleet).await?;
            let cells = names.iter().map(|name| (name, grains.traverse(name, ":").cloned()));
            Ok((Value::map(cells), Vec::new()))
        }
    };
    let (printer, report) = Session::explain(common, async |fleet| {
        saltern_engine::scan(fleet, "grains", columns).await
    })
    .await?;
    Ok(printer.table(&report, &names))
}
