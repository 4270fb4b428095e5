//! `pip.*` and `virtualenv.managed`.

mod pip;
mod virtualenv;

use saltern_contract::{Args, Kind, Module, Parameter, Signature};
use saltern_transport::quote;

use crate::script::words;

pub fn modules() -> [Module; 2] {
    [
        Module::built_in("pip", "Python packages.")
            .state("installed", pip::installed())
            .state("removed", pip::removed()),
        Module::built_in("virtualenv", "Python's virtual environments.")
            .state("managed", virtualenv::managed()),
    ]
}

/// Salt's arguments that are pip's options of these names.
const OPTIONS: [(&str, &str); 6] = [
    ("index_url", "PIP_INDEX_URL"),
    ("extra_index_url", "PIP_EXTRA_INDEX_URL"),
    ("find_links", "PIP_FIND_LINKS"),
    ("trusted_host", "PIP_TRUSTED_HOST"),
    ("proxy", "PIP_PROXY"),
    ("cert", "PIP_CERT"),
];

const SWITCHES: [(&str, &str); 4] = [
    ("no_index", "--no-index"),
    ("no_deps", "--no-deps"),
    ("pre_releases", "--pre"),
    ("no_cache_dir", "--no-cache-dir"),
];

fn with_place(signature: Signature) -> Signature {
    signature.optional("user", Kind::Text, "Run as this user.").optional(
        "cwd",
        Kind::Path,
        "The working folder.",
    )
}

/// `prefix` is what `virtualenv.managed` puts before two of the names.
fn with_install_options(signature: Signature, prefix: &str) -> Signature {
    let named = |name: &str, kind, about| {
        Parameter::new(name, kind, about).alias(&format!("{prefix}{name}"))
    };
    let own = |parameter: Parameter| Parameter {
        aliases: if prefix.is_empty() { Vec::new() } else { parameter.aliases.clone() },
        ..parameter
    };
    let signature = OPTIONS.iter().fold(with_place(signature), |it, (name, _)| {
        it.optional(name, Kind::list_of(Kind::Text), "As pip's option.")
    });
    SWITCHES
        .iter()
        .fold(signature, |it, (name, _)| it.flag(name, false, "As pip's option."))
        .with(own(named(
            "pkgs",
            Kind::list_of(Kind::Text),
            "Requirements such as `requests>=2`, paths or URLs.",
        )))
        .with(own(named(
            "upgrade",
            Kind::Bool,
            "Take newer versions too. Only a real run tells whether there are any.",
        )))
        .optional(
            "requirements",
            Kind::Text,
            "A requirements file: `salt://`, or a path on the host.",
        )
        .optional("env_vars", Kind::Map, "Variables for pip.")
        .optional("extra_args", Kind::list_of(Kind::Text), "More options for `pip install`.")
        .unsupported(&[
            "editable",
            "target",
            "download",
            "install_options",
            "global_options",
            "force_reinstall",
            "ignore_installed",
        ])
        .unsupported(&[
            "use_wheel",
            "no_use_wheel",
            "no_binary",
            "cache_dir",
            "log",
            "timeout",
            "use_vt",
            "exists_action",
        ])
}

/// Sets `$python`. URLs may hold a password, so they go in variables and not on a command line.
fn prelude(args: &Args, environment: Option<&str>) -> String {
    let mut script = String::from(
        "export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PYTHONDONTWRITEBYTECODE=1\n",
    );
    script.extend(args.text("cwd").map(|folder| format!("cd {}\n", quote(folder))));
    let options = OPTIONS
        .iter()
        .map(|(key, name)| ((*name).to_owned(), args.texts_if_declared(key).join(" ")));
    let own = args.get_if_declared("env_vars").and_then(|it| it.as_map()).into_iter().flatten();
    for (name, value) in options
        .filter(|it| !it.1.is_empty())
        .chain(own.map(|(name, it)| (name.to_string(), it.to_string())))
    {
        script += &format!("export {}\n", words([format!("{name}={value}")]));
    }
    script
        + &match environment {
            None => "python=python3\n".into(),
            Some(place) => format!(
                r#"place={}; [ -e "$place" ] || place=$(command -v "$place") || {{ echo {} >&2; exit 1; }}
python=$place/bin/python
[ -d "$place" ] || case ${{place##*/}} in
    python*) python=$place ;;
    *) python=$(sed -n '1s/^#!.*[! ]\([^ ]*python[^ ]*\).*/\1/p; 1s/^#!\([^ ]*python[^ ]*\).*/\1/p' "$place") ;;
esac
[ -n "$python" ] || {{ echo "$place is not a virtualenv, a Python or its pip" >&2; exit 1; }}
"#,
                quote(place),
                quote(&format!("{place} does not exist"))
            ),
        }
}
