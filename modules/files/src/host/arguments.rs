//! Reading arguments, so that nothing gets into the file that would mean something else there.

use saltern_contract::{Args, Kind, Parameter, Signature};
use saltern_model::{Diagnostic, Value};

use super::address::Address;

pub const SYSTEM_FILE: &str = "/etc/hosts";

pub fn with_path(signature: Signature) -> Signature {
    signature.default("path", Kind::Path, SYSTEM_FILE, "The hosts file.")
}

pub fn with_file(signature: Signature) -> Signature {
    with_path(signature).with(backup_dir())
}

pub fn backup_dir() -> Parameter {
    let about = "Where the file is copied before each change; made if missing. By default \
                 /var/backups/hosts for /etc/hosts, and FILE.backups for another file.";
    Parameter::new("backup_dir", Kind::Path, about)
}

pub fn address(args: &Args, key: &str, text: &str) -> Result<Address, Diagnostic> {
    Address::parse(text).ok_or_else(|| {
        args.invalid(key, format!("{text:?} is not an IP address"))
            .hint("write it as 192.0.2.1 or 2001:db8::1, with no brackets, port or prefix length")
    })
}

/// There may be none, as in `fqdn_ip4` of a host that has only IPv6.
pub fn addresses(args: &Args, key: &str) -> Result<Vec<Address>, Diagnostic> {
    args.texts(key).iter().map(|text| address(args, key, text)).collect()
}

pub fn name(args: &Args, key: &str) -> Result<String, Diagnostic> {
    host_name(args, key, args.required_text(key))
}

/// One item may hold several names, with blanks between them.
pub fn names(args: &Args, key: &str, items: &[Value]) -> Result<Vec<String>, Diagnostic> {
    let mut names = Vec::new();
    for item in items {
        let text = item.scalar_text().ok_or_else(|| {
            args.invalid(key, format!("a host name must be text, not {}", item.kind()))
                .hint("put it in quotes")
        })?;
        for word in text.trim().split([' ', '\t']).filter(|word| !word.is_empty()) {
            names.push(host_name(args, key, word)?);
        }
    }
    Ok(names)
}

pub fn comment(args: &Args) -> Result<Option<String>, Diagnostic> {
    match args.text("comment").map(str::trim).filter(|comment| !comment.is_empty()) {
        Some(comment) if comment.contains(['\n', '\r', '\0']) => {
            Err(args.invalid("comment", "`comment` has a line break").hint("keep it to one line"))
        }
        comment => Ok(comment.map(str::to_owned)),
    }
}

/// Two spellings of one address share a line, and an address with no names gets none.
pub fn entries(args: &Args) -> Result<Vec<(Address, Vec<String>)>, Diagnostic> {
    let mut entries: Vec<(Address, Vec<String>)> = Vec::new();
    for (key, value) in args.map("entries").into_iter().flatten() {
        let address = address(args, "entries", &key.scalar_text().unwrap_or_default())?;
        let names = names(args, "entries", value.items())?;
        match entries.iter_mut().find(|(known, _)| *known == address) {
            Some((_, known)) => {
                let new: Vec<_> = names.into_iter().filter(|name| !known.contains(name)).collect();
                known.extend(new);
            }
            None if names.is_empty() => {}
            None => entries.push((address, names)),
        }
    }
    Ok(entries)
}

fn host_name(args: &Args, key: &str, text: &str) -> Result<String, Diagnostic> {
    let is_special = |c: char| c == '#' || c.is_whitespace() || c.is_control();
    if text.is_empty() || text.contains(is_special) {
        return Err(args
            .invalid(key, format!("{text:?} is not a host name"))
            .hint("a name has no blanks, line breaks or `#`; give several names as a list"));
    }
    Ok(text.to_owned())
}
