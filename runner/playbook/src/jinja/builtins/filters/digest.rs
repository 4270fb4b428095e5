//! Filters for digests and Base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::Digest;

use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};

/// The namespace of Salt's name-based UUIDs.
const UUID_NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub const FILTERS: &[Builtin] = &[
    builtin("md5|sha1|sha256|sha512(instr)", "Its digest, in hexadecimal.", |_, args| {
        digest(args.called(), &args.text("instr")?)
    }),
    builtin("base64_encode(instr)", "In Base64.", |_, args| encode(args)),
    builtin("base64_decode(instr)", "The text in Base64.", |_, args| decode(args)),
    builtin("hmac_compute(string, shared_secret)", "Its HMAC-SHA256.", |_, args| {
        Ok(hex(&hmac(args)?).into())
    }),
    builtin("hmac(string, shared_secret, challenge_hmac)", "Checks a Base64 HMAC.", |_, args| {
        verify(args)
    }),
    builtin("uuid(val)", "A UUID that is always the same for this text.", |_, args| {
        let named = [&UUID_NAMESPACE.to_be_bytes(), args.text("val")?.as_bytes()].concat();
        let mut bytes = sha1::Sha1::digest(named);
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-").into())
    }),
];

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn digest(algorithm: &str, text: &str) -> Outcome {
    let text = saltern_model::encode(text);
    let digest = match algorithm {
        "md5" => hex(&md5::Md5::digest(text)),
        "sha1" => hex(&sha1::Sha1::digest(text)),
        "sha256" => hex(&sha2::Sha256::digest(text)),
        "sha512" => hex(&sha2::Sha512::digest(text)),
        other => {
            return Err(Fault::invalid(format!("`{other}` is not md5, sha1, sha256 or sha512")));
        }
    };
    Ok(digest.into())
}

pub fn base64(args: &Args) -> Outcome<String> {
    Ok(BASE64_STANDARD.encode(saltern_model::encode(&args.text("instr")?)))
}

pub fn encode(args: &Args) -> Outcome {
    Ok(base64(args)?.into())
}

pub fn decode(args: &Args) -> Outcome {
    let bytes = BASE64_STANDARD.decode(args.text("instr")?.replace(char::is_whitespace, ""));
    Ok(saltern_model::decode(&bytes.map_err(|_| Fault::invalid("this is not Base64"))?).into())
}

fn hmac(args: &Args) -> Outcome<Vec<u8>> {
    const BLOCK: usize = 64;
    let mut key = args.text("shared_secret")?.as_bytes().to_vec();
    if key.len() > BLOCK {
        key = sha2::Sha256::digest(key).to_vec();
    }
    key.resize(BLOCK, 0);
    let pass = |pad: u8, message: &[u8]| {
        let padded = key.iter().map(|byte| byte ^ pad).chain(message.iter().copied());
        sha2::Sha256::digest(padded.collect::<Vec<_>>()).to_vec()
    };
    Ok(pass(0x5c, &pass(0x36, args.text("string")?.as_bytes())))
}

pub fn verify(args: &Args) -> Outcome {
    Ok((BASE64_STANDARD.encode(hmac(args)?) == args.text("challenge_hmac")?).into())
}
