//! Turns a failed login into its cause and the next step.

use super::command::{Invocation, cannot_start};
use super::login::Failure;
use crate::TransportError;
use crate::error::last_line;

/// What ssh prints when the network fails, and what to check then.
const NETWORK: [(&str, &str); 6] = [
    ("Could not resolve hostname", "correct `host` in the roster, or the name in DNS"),
    ("Connection refused", "check that sshd is running and listens on that port"),
    ("No route to host", "check that the host is up and that this machine has a route to it"),
    ("Network is unreachable", "check this machine's network, VPN and routes"),
    (
        "timed out",
        "check that the host is up and no firewall is in the way, or raise `timeout` in the roster",
    ),
    ("administratively prohibited", "allow TCP forwarding in the jump host's sshd_config"),
];

/// The server hung up before it said a word, as sshd does past `MaxStartups`.
pub fn was_turned_away(said: &str) -> bool {
    let known = NETWORK.iter().map(|(sign, _)| *sign).chain([
        "Host key",
        "Permission denied",
        "Too many authentication",
    ]);
    // Newer clients leave the first out, unless they are verbose.
    let dropped = ["_exchange_identification", "Connection closed by", "Connection reset by"];
    dropped.iter().any(|sign| said.contains(sign))
        && known.into_iter().all(|sign| !said.contains(sign))
}

pub fn explain(failure: Failure, ssh: &Invocation) -> TransportError {
    let user = ssh.setting("user").unwrap_or_default();
    let by_hand = ssh.by_hand();
    let (cause, next_step) = match failure {
        Failure::CannotStart(error) => return cannot_start(error),
        Failure::Ssh(said) => explain_ssh(&said, ssh),
        Failure::Silent | Failure::Stale | Failure::OtherUser => (
            format!("the login timed out: no shell after {} s", ssh.login_limit().as_secs()),
            format!("run `{by_hand}` to see where it waits, or raise `timeout` in the roster"),
        ),
        Failure::NoPassword => (
            format!("sudo needs a password for {user}, and none was given"),
            "run saltern on a terminal to be asked, set SALTERN_SUDO_PASSWORD or the roster's `passwd`, or allow NOPASSWD in sudoers".into(),
        ),
        Failure::WrongPassword => (
            format!("sudo refused the password for {user}"),
            match ssh.host.login.password {
                Some(_) => "correct `passwd` in the roster".into(),
                None => "run again with the right password".into(),
            },
        ),
        Failure::Sudo(said) => (
            format!("sudo failed for {user}: {}", sudo_reason(&said)),
            match (said.contains("must have a tty"), ssh.host.login.tty) {
                (true, false) => "sudoers has `requiretty`: add `tty: true` to this host in the roster".into(),
                (true, true) => "install util-linux's `script` on the host, or turn `requiretty` off in sudoers".into(),
                (false, _) => format!("check that sudo is installed and that sudoers lets {user} run /bin/sh"),
            },
        ),
    };
    TransportError::unreachable(cause, next_step)
}

/// sudo's reason may come after a warning, or before a line that only says that it gave up.
fn sudo_reason(said: &str) -> String {
    let lines = said.lines().filter(|line| line.contains("sudo")).take(3).filter_map(last_line);
    let reason = lines.reduce(|before, line| format!("{before}, {line}"));
    reason.or_else(|| last_line(said)).unwrap_or_else(|| "it gave no reason".into())
}

fn explain_ssh(said: &str, ssh: &Invocation) -> (String, String) {
    let (address, by_hand) = (ssh.address(), ssh.by_hand());
    if said.contains("HOST IDENTIFICATION HAS CHANGED") {
        let remove = line_with(said, "ssh-keygen -f").map(|line| format!("`{line}`"));
        let place = line_with(said, "Offending").map(|line| format!(" ({line})"));
        let name = between(said, "Host key for ", " has changed").unwrap_or(address);
        return (
            format!("the host key of {name} has changed{}", place.unwrap_or_default()),
            format!(
                "someone may be intercepting the connection; if the host was reinstalled, remove the old key with {}, then check the new one with `{by_hand}`",
                remove.as_deref().unwrap_or("`ssh-keygen -R`")
            ),
        );
    }
    if said.contains("Host key verification failed") {
        let name = between(said, "host key is known for ", " and you");
        let name = name.or(ssh.setting("proxyjump").map(|jump| format!("the jump host {jump}")));
        return (
            format!("the host key of {} is not known", name.unwrap_or(address)),
            format!(
                "check its fingerprint and add it to known_hosts, for example by running `{by_hand}` once"
            ),
        );
    }
    if let Some(line) = line_with(said, "Permission denied (")
        .or_else(|| line_with(said, "Too many authentication"))
    {
        let ignored =
            line_with(said, "not accessible").or_else(|| line_with(said, "bad permissions"));
        return (
            format!("the login was refused: {line}{}", ignored.map(|why| format!(" ({why})")).unwrap_or_default()),
            match ssh.askpass {
                Some(_) => "check `user` in the roster, and run again with the right password or code".into(),
                None => "check `user` and `priv` in the roster, or load the key with ssh-add; for a password or a second factor, add --ask-pass".into(),
            },
        );
    }
    let network = NETWORK.iter().find_map(|(sign, step)| Some((line_with(said, sign)?, step)));
    if let Some((line, next_step)) = network {
        return (network_cause(&line, &address), (*next_step).into());
    }
    let reason = last_line(said).unwrap_or_else(|| "it exited with no output".into());
    (
        format!("the login to {address} gave no shell: {reason}"),
        format!("run `{by_hand} /bin/sh -c true` to see why"),
    )
}

/// The address in ssh's own line wins: it may be a jump host's.
fn network_cause(line: &str, address: &str) -> String {
    let line = line.trim_start_matches("ssh: ");
    match (line.strip_prefix("connect to host "), line.rsplit_once("failed: ")) {
        (Some(place_and_reason), _) => format!("cannot reach {place_and_reason}"),
        (_, Some((_, reason))) => format!("the jump host cannot reach {address}: {reason}"),
        _ => format!("cannot reach {address}: {line}"),
    }
}

fn line_with(said: &str, sign: &str) -> Option<String> {
    said.lines().filter(|line| line.contains(sign)).find_map(last_line)
}

fn between(said: &str, before: &str, after: &str) -> Option<String> {
    last_line(said.split_once(before)?.1.split_once(after)?.0)
}
