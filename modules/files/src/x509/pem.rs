//! `x509.pem_managed` and `x509.get_pem_entries`.

use saltern_contract::files::{decode, join, parent_of};
use saltern_contract::{Asked, FunctionSpec, Kind, Signature, StateSpec};
use saltern_model::{Map, glob_matches};
use saltern_transport::quote;

use super::on_file;
use crate::file::managed::Managed;
use crate::source::TreeFile;

const KEPT_BACK: &str = "(a private key stays on its host)";

/// Each block in lines of 64, however it was broken.
fn normalized(text: &str) -> Option<String> {
    let block = |rest: &str| {
        let (label, rest) = rest.split_once("-----")?;
        let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
        let body: Vec<_> =
            body.replace("\\n", "").chars().filter(|it| !it.is_whitespace()).collect();
        let is_base64 = !body.is_empty()
            && body.iter().all(|it| it.is_ascii_alphanumeric() || "+/=".contains(*it));
        let lines: String = body.chunks(64).flat_map(|line| line.iter().chain(&['\n'])).collect();
        is_base64.then(|| format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n"))
    };
    text.split("-----BEGIN ")
        .skip(1)
        .map(block)
        .collect::<Option<String>>()
        .filter(|it| !it.is_empty())
}

pub fn spec() -> StateSpec {
    let signature =
        on_file("Writes PEM text to a file, restoring its line breaks if they were lost.")
            .required("text", Kind::Text, "The PEM.")
            .flag("create", true, "Create the file if it is missing.");
    let spec = StateSpec::new(signature, |args, _| {
        let text = args.required_text("text");
        let pem = normalized(text).ok_or_else(|| match text == KEPT_BACK {
            true => args
                .invalid("text", "`x509.get_pem_entries` never returns a private key")
                .hint("make one here with x509.private_key_managed"),
            false => args
                .invalid("text", "`text` is not PEM")
                .hint("give all of it, from -----BEGIN to the last -----"),
        })?;
        let is_key = pem.contains("PRIVATE KEY");
        let mut managed = Managed::read(args, Some(TreeFile::of_text(pem.into()).into()))?;
        managed.placement.show_changes &= !is_key;
        Ok(Box::new(managed))
    });
    let hide = |args: &mut saltern_model::Value| {
        if args.get("text").is_some_and(|text| text.to_string().contains("PRIVATE KEY")) {
            args.merge(saltern_model::Value::map([("text", "********")]));
        }
    };
    StateSpec { hide_arguments: Some(hide), ..spec }
}

pub fn entries() -> FunctionSpec {
    let signature = Signature::new(
        "The PEM of each file that matches, by its path. Private keys are never returned.",
    )
    .required("glob_path", Kind::Path, "A path whose last part may be a glob.");
    FunctionSpec::lookup(signature, |args, facts| {
        let (files, glob, mut found) =
            (facts.files(), args.required_text("glob_path"), Map::default());
        let (folder, pattern) = (parent_of(glob), glob.rsplit('/').next().unwrap_or_default());
        for path in files
            .list(folder)?
            .iter()
            .filter(|name| glob_matches(pattern, name))
            .map(|name| join(folder, name))
        {
            if !files.target(&path)?.is_some_and(|it| it.is_file()) {
                continue;
            }
            let text = match files.observed_at(&path)? {
                Some(real) => {
                    let script = format!(
                        "file={}; if grep -q 'PRIVATE KEY' \"$file\"; then echo PRIVATE KEY; else cat \"$file\"; fi",
                        quote(&real)
                    );
                    Asked::new(format!("read {path}"), script).text(facts)?.unwrap_or_default()
                }
                None => decode(&files.read(&path)?.unwrap_or_default()),
            };
            let pem = if text.contains("PRIVATE KEY") {
                Some(KEPT_BACK.into())
            } else {
                normalized(&text)
            };
            found.extend(pem.map(|pem| (path.into(), pem.into())));
        }
        Ok(found.into())
    })
}
