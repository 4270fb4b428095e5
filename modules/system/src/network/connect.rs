//! `network.connect`

use saltern_contract::{FunctionSpec, Halt, Kind, Signature};
use saltern_model::Value;

use crate::script::{asked, words};

pub fn spec() -> FunctionSpec {
    let signature = Signature::new(
        "Whether the host can open a TCP connection, under `result`. It needs curl.",
    )
    .required("host", Kind::Text, "A name or an address.")
    .required("port", Kind::Int, "The port.")
    .default("timeout", Kind::Int, 5, "Seconds to wait.")
    .unsupported(&["proto", "family"]);
    FunctionSpec::lookup(signature, |args, facts| {
        let (host, port) = (args.required_text("host"), args.int("port").unwrap_or(0));
        if host.is_empty() || !host.chars().all(|it| it.is_alphanumeric() || ".:-_".contains(it)) {
            return Err(Halt::refuse(format!("{host:?} is not a name or an address")));
        }
        let place =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let seconds = args.int("timeout").unwrap_or(5).max(1).to_string();
        // With an option that it does not know, curl's telnet connects and then ends with 48.
        let curl = words([
            "-qsg",
            "--noproxy",
            "*",
            "-m",
            &seconds,
            "-t",
            "saltern=1",
            &format!("telnet://{place}"),
        ]);
        let script = format!(
            "curl {curl} </dev/null || case $? in 48) echo open ;; 6 | 7 | 28) ;; *) exit 1 ;; esac"
        );
        let is_open = *facts.host(&asked(format!("try {place} with curl"), &script))? == "open";
        let comment = format!("{place} is {}", if is_open { "open" } else { "closed" });
        Ok(Value::map([("result", Value::from(is_open)), ("comment", comment.into())]))
    })
}
