//! Signatures, by `ssh-keygen -Y`, which also works with agents and hardware keys.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use saltern_model::{Code, Diagnostic};
use tempfile::NamedTempFile;

use crate::contents::{Hashed, copy};
use crate::{Verified, read, sha256_of, unreadable, unwritable};

/// So that a signature made for something else, such as a git commit, is none for a release.
pub const NAMESPACE: &str = "saltern-release";

#[derive(Clone)]
pub struct Signature {
    /// "NAME with ED25519 key SHA256:..."
    pub signer: String,
    /// Of the bytes that were found to be signed.
    pub(crate) digest: String,
}

pub fn signature_of(bundle: &Path) -> PathBuf {
    bundle.with_added_extension("sig")
}

fn ssh_keygen(operation: &str) -> Command {
    let mut command = Command::new("ssh-keygen");
    command
        .args(["-Y", operation])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn cannot_run(error: io::Error) -> Diagnostic {
    Diagnostic::error(Code::ProgramFailed, format!("cannot run ssh-keygen: {error}"))
        .hint("install OpenSSH 8.2 or later on this machine")
}

fn said(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with("Signing data"));
    lines.collect::<Vec<_>>().join("; ")
}

/// Only a whole bundle is signed. Blocks.
pub fn sign(file: &Path, key: &Path) -> Result<Verified, Diagnostic> {
    let (verified, bundle) = read::whole(file, None)?;
    let secret = sha256_of(key).map_err(|error| unreadable(key, &error))?;
    let is_public = key.extension().is_some_and(|it| it == "pub");
    if let Some((name, _)) = bundle.digests.iter().find(|(_, it)| *it == secret && !is_public) {
        let error = Diagnostic::error(
            Code::InvalidBundle,
            format!("the bundle holds the signing key, as {name:?}"),
        );
        return Err(error.hint("move the key out of the release's folder, and pack it again"));
    }
    let contents = File::open(file).map_err(|error| unreadable(file, &error))?;
    let output = ssh_keygen("sign")
        .args(["-n", NAMESPACE, "-f"])
        .arg(key)
        .stdin(contents)
        .output()
        .map_err(cannot_run)?;
    if !output.status.success() {
        let message =
            format!("ssh-keygen could not sign with `{}`: {}", key.display(), said(&output));
        return Err(Diagnostic::error(Code::ProgramFailed, message).hint(
            "give a private key that only you can read, or the .pub file of one in your ssh-agent",
        ));
    }
    let place = signature_of(file);
    fs::write(&place, output.stdout).map_err(|error| unwritable(&place, &error))?;
    Ok(verified)
}

/// Blocks.
pub fn verify_signature(file: &Path, signers: &Path) -> Result<Signature, Diagnostic> {
    let (shown, place) = (file.display(), signature_of(file));
    let open = || File::open(file).map_err(|error| unreadable(file, &error));
    open()?;
    if !place.exists() {
        let message = format!("`{shown}` is not signed: there is no `{}`", place.display());
        return Err(Diagnostic::error(Code::UnsignedRelease, message)
            .hint("put the vendor's signature there, or make one with `saltern release sign`"));
    }
    let (allowed, signature) = (as_unix_text(signers)?, as_unix_text(&place)?);
    let command = |operation| {
        let mut command = ssh_keygen(operation);
        command.arg("-f").arg(allowed.path()).arg("-s").arg(signature.path());
        command
    };
    let refusal = |what: String, output: &Output, hint: &str| {
        let said =
            said(output).replace(&*allowed.path().to_string_lossy(), &signers.to_string_lossy());
        Diagnostic::error(Code::BadSignature, format!("{what}: {said}")).hint(hint)
    };
    let found = command("find-principals").output().map_err(cannot_run)?;
    let mut error = refusal(
        format!("`{shown}` is not signed by a key in `{}`", signers.display()),
        &found,
        "each line there is `NAME KEY-TYPE KEY`; add a key only if the vendor has confirmed it",
    );
    for principal in String::from_utf8_lossy(&found.stdout).lines() {
        let mut verifying = command("verify");
        verifying.args(["-n", NAMESPACE, "-I", principal]).stdin(Stdio::piped());
        let (mut child, mut contents) =
            (verifying.spawn().map_err(cannot_run)?, Hashed::new(open()?));
        let fed = child.stdin.take().map(|mut input| copy(&mut contents, &mut input));
        let output = child.wait_with_output().map_err(cannot_run)?;
        if output.status.success() && fed.is_some_and(|it| it.is_ok()) {
            let text = String::from_utf8_lossy(&output.stdout);
            let signer =
                text.trim().split_once(" signature for ").map_or(principal, |(_, who)| who);
            return Ok(Signature {
                signer: signer.into(),
                digest: format!("sha256:{}", contents.sha256()),
            });
        }
        error = refusal(
            format!("`{}` is not a valid signature of `{shown}`", place.display()),
            &output,
            "do not use this bundle; get both files from the vendor again",
        );
    }
    Err(error)
}

/// ssh-keygen takes neither a byte order mark nor CRLF.
fn as_unix_text(file: &Path) -> Result<NamedTempFile, Diagnostic> {
    let text = fs::read_to_string(file).map_err(|error| unreadable(file, &error))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let copy =
        NamedTempFile::new().and_then(|mut copy| copy.write_all(text.as_bytes()).map(|()| copy));
    copy.map_err(|error| unwritable(&std::env::temp_dir(), &error))
}
