//! The grains of a host, with the names and values that Salt gives them.

mod hardware;
mod names;
mod os;
mod report;
mod states;

use saltern_contract::{Failure, HostQuestion};
use saltern_model::{Map, Value};
use saltern_transport::Output;

use self::report::Report;
pub use self::states::module;
use crate::cmd::default_shell;
use crate::script::PRELUDE;

/// Where an admin keeps a host's own grains.
const STATIC_FILE: &str = "/etc/salt/grains";

/// The Salt release whose behaviour we follow. Formulas choose their syntax by it.
const SALT_VERSION: [i32; 2] = [3007, 17];

/// The grains of a host, all but `id`, in one round trip.
#[derive(Clone, Debug)]
pub struct Grains {
    /// Salt's YAML loader, for the host's own grains.
    pub load_yaml: fn(&str) -> Result<Value, String>,
}

impl HostQuestion for Grains {
    type Answer = Value;

    fn script(&self) -> String {
        format!("{PRELUDE}{}", include_str!("probe.sh"))
    }

    fn parse(&self, output: Output) -> Result<Value, Failure> {
        if !output.succeeded() {
            return Err(Failure::of_command("read the grains", &output));
        }
        let text = output.text();
        let report = Report::new(&text);
        let parts = [os::grains, hardware::grains, names::grains, session];
        let probed = parts.iter().flat_map(|part| part(&report));
        let mut grains: Map = probed.map(|(name, value)| (name.into(), value)).collect();
        grains.extend(self.read_static(&report.file(STATIC_FILE).join("\n"))?);
        grains.shift_remove("id");
        Ok(grains.into())
    }
}

impl Grains {
    fn read_static(&self, text: &str) -> Result<Map, Failure> {
        let broken = |why| Failure::new(format!("cannot read {STATIC_FILE}: {why}; fix it"));
        if text.is_empty() {
            return Ok(Map::default());
        }
        match (self.load_yaml)(text).map_err(broken)? {
            Value::Map(grains) => Ok(grains),
            Value::Null => Ok(Map::default()),
            other => Err(broken(format!("it holds {}, not a map", other.kind()))),
        }
    }
}

type Found = Vec<(&'static str, Value)>;

/// Who we are on the host.
fn session(report: &Report) -> Found {
    let [path, shell] = [0, 1].map(|line| report.lines("environment").get(line).unwrap_or(&""));
    let mut found: Found = vec![
        ("path", (*path).into()),
        ("systempath", Value::list(path.split(':'))),
        ("shell", default_shell(shell).into()),
        ("saltversion", format!("{}.{}", SALT_VERSION[0], SALT_VERSION[1]).into()),
        ("saltversioninfo", Value::list(SALT_VERSION)),
        ("salternversion", saltern_model::VERSION.into()),
    ];
    // uid=0(root) gid=0(root)
    let fields = report.first("id").unwrap_or_default().split(' ');
    for (field, (number_key, name_key)) in fields.zip([("uid", "username"), ("gid", "groupname")]) {
        let mut parts = field.split(['=', '(', ')']).skip(1);
        found.push((number_key, parts.next().and_then(|id| id.parse::<u32>().ok()).into()));
        found.push((name_key, parts.next().into()));
    }
    found
}
