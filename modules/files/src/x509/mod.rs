//! `x509.*`: keys and certificates, made and read by the host's own openssl.

mod certificate;
mod key;
mod pem;
mod profile;
mod signer;

use saltern_contract::{Asked, Facts, FunctionSpec, Halt, Kind, Module, Observed, Signature};
use saltern_model::Value;
use saltern_transport::quote;

use crate::arguments;
use crate::file::placement::Placement;

/// A missing openssl must not pass for a file that it cannot read.
const PRELUDE: &str = "export LC_ALL=C; command -v openssl >/dev/null || { echo 'openssl is not installed' >&2; exit 127; }\n";

pub fn module() -> Module {
    let of =
        |about| Signature::new(about).required("certificate", Kind::Text, "A path on the host.");
    let soon = of("Whether a certificate expires within `days` days, returned as `will_expire`. Empty if there is no such file.")
        .required("days", Kind::Int, "The number of days.");
    let public = Signature::new("The public key of a key or a certificate.").required(
        "key",
        Kind::Text,
        "A path on the host, or PEM.",
    );
    Module::built_in(
        "x509",
        "Keys and certificates. The host needs openssl, and a private key never leaves it.",
    )
    .state("private_key_managed", key::spec())
    .state("certificate_managed", certificate::spec())
    .state("pem_managed", pem::spec())
    .function("get_pem_entries", pem::entries())
    .function(
        "get_public_key",
        FunctionSpec::lookup(public, |args, facts| {
            Ok(key::public(facts, args.required_text("key"))?
                .map(|it| it + "\n")
                .unwrap_or_default()
                .into())
        }),
    )
    .function(
        "will_expire",
        FunctionSpec::lookup(soon, |args, facts| {
            expiry(
                facts,
                args.required_text("certificate"),
                "will_expire",
                args.int("days").unwrap_or(0),
            )
        }),
    )
    .function(
        "expired",
        FunctionSpec::lookup(
            of("Whether a certificate has expired, returned as `expired`."),
            |args, facts| expiry(facts, args.required_text("certificate"), "expired", 0),
        ),
    )
}

/// The arguments of the file that a state writes.
fn on_file(about: &str) -> Signature {
    Placement::declare(arguments::makedirs(arguments::on_path(about))).optional(
        "mode",
        Kind::Mode,
        "The file's mode.",
    )
}

/// What `script` prints of the file `$file`. None where a dry run has made that file, or cannot ask.
fn ask_of_file(facts: &Facts, doing: &str, path: &str, script: &str) -> Observed<Option<String>> {
    let files = facts.files();
    if files.target(path)?.is_none() {
        return Err(Halt::refuse(format!("could not {doing}: {path} does not exist")));
    }
    let Some(real) = files.observed_at(path)? else { return Ok(None) };
    Asked::new(format!("{doing} {path}"), format!("{PRELUDE}file={}\n{script}", quote(&real)))
        .text(facts)
}

/// From openssl's `notAfter=` line. The runner's clock counts, so that saved facts age.
fn seconds_left(text: &str) -> Option<i128> {
    let date = text.lines().find_map(|line| line.strip_prefix("notAfter="))?;
    let end =
        jiff::civil::DateTime::strptime("%b %d %H:%M:%S %Y GMT", date.replace("  ", " ")).ok()?;
    let end =
        end.to_zoned(jiff::tz::TimeZone::UTC).map_or(i64::MAX, |it| it.timestamp().as_second());
    Some(i128::from(end) - i128::from(jiff::Timestamp::now().as_second()))
}

fn expiry(facts: &Facts, path: &str, key: &str, days: i128) -> Observed<Value> {
    if facts.files().target(path)?.is_none() {
        return Ok(saltern_model::Map::default().into());
    }
    let text = ask_of_file(
        facts,
        "read the certificate",
        path,
        r#"openssl x509 -noout -enddate -in "$file""#,
    )?;
    let left = text.as_deref().and_then(seconds_left);
    if left.is_none() {
        facts.mark_uncertain("it reads a certificate that only the real run creates");
    }
    let ends = left.is_some_and(|left| left < days.saturating_mul(86_400));
    Ok(Value::map([("path", Value::from(path)), ("check_days", days.into()), (key, ends.into())]))
}
