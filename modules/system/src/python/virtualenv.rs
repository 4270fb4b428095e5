//! `virtualenv.managed`

use saltern_contract::{
    Args, Change, Decision, Facts, Kind, Observed, Parameter, Script, Signature, State, StateSpec,
};

use super::pip::Packages;
use super::with_install_options;
use crate::script::{request_as_user, words};

pub fn managed() -> StateSpec {
    let maker = Parameter::new(
        "venv_bin",
        Kind::Text,
        "A `virtualenv` program to make it with. By default, Python's own `venv`.",
    );
    let signature = Signature::new(
        "A virtual environment with its packages. One that exists keeps its Python.",
    )
    .required("name", Kind::Path, "Its folder; the id, by default.")
    .optional("python", Kind::Text, "The Python of a new one; `python3` by default.")
    .with(maker.alias("virtualenv_bin"))
    .flag("system_site_packages", false, "A new one sees the system's packages.")
    .unsupported(&["clear", "distribute", "extra_search_dir", "never_download", "prompt"]);
    StateSpec::new(with_install_options(signature, "pip_"), |args, context| {
        Ok(Box::new(Environment {
            args: args.clone(),
            packages: Packages::read(args, context, Some(args.name()), None)?,
        }))
    })
}

struct Environment {
    args: Args,
    packages: Packages,
}

impl State for Environment {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (args, files) = (&self.args, facts.files());
        let has = |name| {
            Ok::<_, saltern_contract::Halt>(
                files.target(&format!("{}/bin/{name}", args.name()))?.is_some(),
            )
        };
        // `venv` leaves a Python behind where it could not install pip.
        let is_new = !has("python")? || !has("pip")?;
        let mut change = Change::new("would run pip", "ran pip");
        if is_new {
            let mut command = match (args.text("venv_bin"), args.text("python")) {
                (Some(maker), python) => [maker]
                    .into_iter()
                    .chain(python.into_iter().flat_map(|it| ["--python", it]))
                    .collect(),
                (None, python) => vec![python.unwrap_or("python3"), "-m", "venv"],
            };
            command.extend(args.flag("system_site_packages").then_some("--system-site-packages"));
            command.push(args.name());
            let script =
                Script::new("make the environment", request_as_user(args, &words(command))?);
            change = Change::new("would make the environment", "made the environment")
                .change("new", args.name())
                .action(script);
        }
        let (change, is_due) = self.packages.add_to(change, facts, is_new)?;
        Ok(if is_new || is_due { change.into() } else { Decision::done("it is as it should be") })
    }
}
