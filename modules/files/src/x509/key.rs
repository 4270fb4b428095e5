//! `x509.private_key_managed`, and the public half of a key.

use saltern_contract::files::Source;
use saltern_contract::{
    Args, Asked, Decision, Facts, Halt, Kind, Observed, Parameter, State, StateSpec,
};
use saltern_transport::quote;

use super::{PRELUDE, ask_of_file, on_file};
use crate::arguments;
use crate::draft::{CREATE, Draft, UPDATE, Verb};
use crate::file::placement::Placement;

pub fn spec() -> StateSpec {
    let bits = Parameter::new(
        "bits",
        Kind::Int,
        "The key size in bits. By default that of the existing key, or else 2048 for RSA and 256 for EC.",
    );
    let signature = on_file("A private key, made on the host. A new one has the mode 0600, unless `mode` says otherwise.")
        .with(bits.alias("keysize"))
        .optional("algo", Kind::one_of(&["rsa", "ec", "ed25519"]), "The algorithm. By default that of the existing key, or else RSA.")
        .flag("new", false, "Generate a new key whenever the state runs, for example as a certificate's `prereq`.")
        .flag("overwrite", false, "Replace a file that holds no key.")
        .optional("verbose", Kind::Bool, "Has no effect.")
        .unsupported(&["passphrase", "cipher"]);
    StateSpec::new(signature, |args, _| {
        let sizes: &[i128] = match args.text("algo") {
            Some("ec") => &[256, 384, 521],
            Some("ed25519") => &[],
            _ => &[1024, 2048, 3072, 4096, 8192],
        };
        if let Some(bits) = args.int("bits").filter(|bits| !sizes.contains(bits)) {
            let error =
                args.invalid("bits", format!("a key of this algorithm cannot have {bits} bits"));
            return Err(error.hint(format!("leave it out, or choose among {sizes:?}")).into());
        }
        Ok(Box::new(Key {
            path: arguments::path(args, "name")?,
            placement: Placement::read(args, "mode")?,
            args: args.clone(),
        }))
    })
}

/// Prints the public key of a private key, a public key or a certificate: a path, or PEM.
pub fn public_script(key: &str) -> String {
    let read = if key.contains("-----BEGIN") {
        format!("printf '%s\\n' {}", quote(key))
    } else {
        format!("cat -- {}", quote(key))
    };
    format!(
        "pem() {{ {read}; }}\npem | openssl pkey -passin pass: -pubout 2>/dev/null || \
         pem | openssl pkey -pubin 2>/dev/null || pem | openssl x509 -noout -pubkey 2>/dev/null || \
         {{ echo 'it is not a key or certificate, or it has a passphrase' >&2; exit 1; }}"
    )
}

/// None for a key that a dry run has made.
pub fn public(facts: &Facts, key: &str) -> Observed<Option<String>> {
    match key.contains("-----BEGIN") {
        true => Asked::new("read the key", format!("{PRELUDE}{}", public_script(key))).text(facts),
        false => ask_of_file(facts, "read the key", key, &public_script(key)),
    }
}

struct Key {
    path: String,
    placement: Placement,
    args: Args,
}

impl Key {
    /// Why the key that exists must go, if it must.
    fn fault(&self, facts: &Facts) -> Observed<Option<String>> {
        let script = r#"cat "$file" >/dev/null || exit; openssl pkey -passin pass: -noout -text_pub -in "$file" 2>/dev/null | grep -v '^ '; :"#;
        let Some(text) = ask_of_file(facts, "read the key", &self.path, script)? else {
            return Ok(None);
        };
        if text.is_empty() && !self.args.flag("overwrite") {
            let path = &self.path;
            return Err(Halt::refuse(format!(
                "{path} holds no key, or one with a passphrase; to replace it, set `overwrite: true`"
            )));
        }
        let marks = [("Modulus", "rsa"), ("ASN1 OID", "ec"), ("ED25519", "ed25519")];
        let algo =
            marks.iter().find(|(mark, _)| text.contains(mark)).map_or("no known kind", |it| it.1);
        let bits = text.split(['(', ' ']).find_map(|word| word.parse::<i128>().ok());
        let is_other = self.args.text("algo").is_some_and(|it| it != algo)
            || self.args.int("bits").is_some_and(|it| Some(it) != bits);
        Ok((text.is_empty() || is_other || self.args.flag("new"))
            .then(|| bits.map_or(algo.into(), |bits| format!("{algo}, {bits} bits"))))
    }

    /// As a message names it, and the options of `openssl genpkey`.
    fn wanted(&self) -> (String, String) {
        match (self.args.text("algo"), self.args.int("bits")) {
            (Some("ed25519"), _) => ("ed25519".into(), "ED25519".into()),
            (Some("ec"), bits) => {
                let bits = bits.unwrap_or(256);
                (format!("ec, {bits} bits"), format!("EC -pkeyopt ec_paramgen_curve:P-{bits}"))
            }
            (_, bits) => {
                let bits = bits.unwrap_or(2048);
                (format!("rsa, {bits} bits"), format!("RSA -pkeyopt rsa_keygen_bits:{bits}"))
            }
        }
    }
}

impl State for Key {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        let (verb, old) = match draft.files.target(&self.path)? {
            None => (CREATE, None),
            Some(_) if let Some(old) = self.fault(facts)? => {
                (Verb("replace", "replaced"), Some(old))
            }
            Some(_) => {
                self.placement.draft(&mut draft, &self.path, None)?;
                return Ok(draft.decide(UPDATE, "the key's file"));
            }
        };
        Asked::new("find openssl", PRELUDE).text(facts)?;
        let (kind, options) = self.wanted();
        let script = format!(
            r#"said=$(openssl genpkey -algorithm {options} 2>&1 >"$new") || {{ echo "$said" >&2; exit 1; }}"#
        );
        self.placement.draft_anew(
            &mut draft,
            &self.path,
            Source::Script { script, sha256: None },
            old.is_none().then_some(0o600),
        )?;
        draft.note("key", saltern_model::Value::map([("old", old), ("new", Some(kind))]));
        Ok(draft.decide(verb, "the key"))
    }
}
