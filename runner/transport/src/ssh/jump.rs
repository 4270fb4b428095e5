//! ssh passes none of its options on to the ssh that it starts for a jump host. Left alone, that one
//! would answer a password prompt with an empty password, which counts towards a lockout.

use std::ffi::OsString;
use std::path::Path;

use super::command::{Settings, settings};
use crate::{TransportError, quote};

const BATCH: &str = "-o BatchMode=yes";
const MOST_HOPS: usize = 10;

/// The `ProxyCommand` that does what these settings say, with every ssh on the way in batch mode.
pub async fn proxy_command(
    of_target: &Settings,
    config: Option<&Path>,
) -> Result<Option<String>, TransportError> {
    let (mut hops, mut last) = (Vec::new(), of_target.clone());
    while let Some(jumps) = last.get("proxyjump").filter(|jumps| *jumps != "none") {
        if hops.len() >= MOST_HOPS {
            let cause = format!("the jump hosts form a loop, at {jumps}");
            return Err(TransportError::unreachable(cause, "give the jump host `ProxyJump none`"));
        }
        let (before, hop) = jumps.rsplit_once(',').unwrap_or(("", jumps));
        let config = config.map(|file| ["-F".into(), file.to_string_lossy().into_owned()]);
        let (options, host) = login(hop);
        let mut words: Vec<_> = config.into_iter().flatten().chain(options).collect();
        let earlier = (!before.is_empty()).then(|| ["-J".to_owned(), before.to_owned()]);
        let asked = words.iter().cloned().chain(earlier.into_iter().flatten()).map(OsString::from);
        last = settings(&asked.collect::<Vec<_>>(), &host).await?;
        words.extend(["--".into(), host]);
        hops.push(words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "));
    }
    let own = last.get("proxycommand").and_then(|command| in_batch_mode(command));
    Ok(hops.into_iter().rev().fold(own, |inner, words| {
        // Each ssh on the way takes one level of `%` off.
        let inner = inner
            .map(|it| format!("-o {} ", quote(&format!("ProxyCommand={}", it.replace('%', "%%")))));
        Some(format!("ssh {BATCH} {}-W '[%h]:%p' {words}", inner.unwrap_or_default()))
    }))
}

/// None if the command is not ssh.
fn in_batch_mode(command: &str) -> Option<String> {
    let (program, rest) = command.split_once(' ')?;
    (program == "ssh" || program.ends_with("/ssh")).then(|| format!("{program} {BATCH} {rest}"))
}

/// The options and the host, from `[ssh://][USER@]HOST[:PORT]`.
fn login(hop: &str) -> (Vec<String>, String) {
    let hop = hop.trim_start_matches("ssh://");
    let (user, address) = hop.rsplit_once('@').unwrap_or(("", hop));
    let port =
        address.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = port.unwrap_or((address, ""));
    let given = [("-l", user), ("-p", port)].into_iter().filter(|(_, value)| !value.is_empty());
    let options = given.flat_map(|(flag, value)| [flag.into(), value.into()]);
    (options.collect(), host.trim_matches(['[', ']']).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hop_gives_its_user_host_and_port() {
        for (hop, options, host) in [
            ("gate", "", "gate"),
            ("a@b@gate:2222", "-l a@b -p 2222", "gate"),
            ("ssh://[2001:db8::1]:22", "-p 22", "2001:db8::1"),
            ("[2001:db8::1]", "", "2001:db8::1"),
        ] {
            let found = login(hop);
            assert_eq!((found.0.join(" "), found.1), (options.into(), host.into()));
        }
    }
}
