//! One host's keys in a roster.

use saltern_model::{Code, Diagnostic, Map, Position, Value, did_you_mean};

use super::RosterEntry;

const KEYS: [&str; 17] = [
    "host",
    "user",
    "port",
    "priv",
    "sudo",
    "sudo_user",
    "passwd",
    "tty",
    "timeout",
    "ssh_options",
    "identities_only",
    "keepalive",
    "keepalive_interval",
    "keepalive_count_max",
    "minion_opts",
    "grains",
    "mine_functions",
];

/// Salt's keys that do no harm when they are left out, and why they can be.
const IGNORED: [(&str, &str); 4] = [
    ("thin_dir", "saltern puts nothing on the host; remove it"),
    ("disable_wipe", "saltern puts nothing on the host; remove it"),
    ("ssh_python_env", "saltern needs no Python on the host; remove it"),
    ("priv_passwd", "load the key with ssh-add"),
];

/// Salt's keys without which a run would not do what its author meant.
const UNSUPPORTED: [(&str, &str); 6] = [
    ("remote_port_forwards", "open the port forward with a separate ssh command"),
    ("winrm", "hosts need sshd and a POSIX shell"),
    ("ssh_pre_flight", "run the script with a `cmd.script` state"),
    ("ssh_pre_flight_args", "run the script with a `cmd.script` state"),
    ("cmd_umask", "set `umask` or `mode` on the states that need it"),
    ("set_path", "set PATH in the `env` of the commands that need it"),
];

type Reasons = &'static [(&'static str, &'static str)];

/// The keys that work, those that have no effect, and those that are refused.
pub fn roster_keys() -> (&'static [&'static str], Reasons, Reasons) {
    (&KEYS, &IGNORED, &UNSUPPORTED)
}

type Checked<T> = Result<T, Diagnostic>;

/// Adds what is wrong to `found`. `settings` is a map, null, or the host's address.
pub fn read(
    id: String,
    settings: &Value,
    locate: &dyn Fn(&[&str]) -> Position,
    found: &mut Vec<Diagnostic>,
) -> RosterEntry {
    let mut entry = RosterEntry { id: id.clone(), ..RosterEntry::default() };
    let mut note = |problem: Diagnostic, path: &[&str]| {
        let message = format!("host `{id}`: {}", problem.message);
        found.push(Diagnostic { message, ..problem }.at(&locate(path)));
    };
    for (key, value) in settings.as_map().into_iter().flatten() {
        let key = key.to_string();
        if let Err(problem) = set(&mut entry, &key, value) {
            note(problem, &[&id, &key]);
        }
    }
    if settings.get("host").is_none_or(Value::is_null) {
        match address(&settings.scalar_text().unwrap_or_else(|| id.clone()).into()) {
            Ok(host) => entry.host = host,
            Err(problem) => note(problem, &[&id]),
        }
    }
    if entry.login.password.is_some() && !entry.login.sudo {
        let hint = "it is used only for sudo; to log in, use `priv`, an ssh agent or --ask-pass";
        note(ignored("passwd", hint), &[&id, "passwd"]);
    }
    if entry.login.sudo_user.is_some() && !entry.login.sudo {
        note(ignored("sudo_user", "add `sudo: true`"), &[&id, "sudo_user"]);
    }
    entry
}

fn set(entry: &mut RosterEntry, key: &str, value: &Value) -> Checked<()> {
    let login = &mut entry.login;
    let mut option = |name: &str, setting: u16| login.ssh_options.push(format!("{name}={setting}"));
    match key {
        _ if value.is_null() && KEYS.contains(&key) => {}
        "host" => entry.host = address(value)?,
        "user" => login.user = Some(name(key, value)?),
        "port" => login.port = Some(number(key, value)?),
        // Salt's word for "use the agent", which ssh does anyway.
        "priv" if value.as_str() == Some("agent-forwarding") => {}
        "priv" => login.key = Some(line(key, value)?),
        "sudo" => login.sudo = flag(key, value)?,
        "tty" => login.tty = flag(key, value)?,
        "sudo_user" => login.sudo_user = Some(name(key, value)?),
        "passwd" => login.password = Some(line(key, value)?.into()),
        "timeout" => option("ConnectTimeout", number(key, value)?),
        "keepalive_interval" => option("ServerAliveInterval", number(key, value)?),
        "keepalive_count_max" => option("ServerAliveCountMax", number(key, value)?),
        "keepalive" if flag(key, value)? => {}
        "keepalive" => {
            return Err(ignored(key, "saltern needs keep-alives to detect a dead connection"));
        }
        "identities_only" if flag(key, value)? => {
            login.ssh_options.push("IdentitiesOnly=yes".into())
        }
        "identities_only" => {}
        "ssh_options" => {
            for listed in value.items() {
                login.ssh_options.push(line(key, listed).map_err(|problem| {
                    problem.hint("write a list of options such as `- ProxyJump=bastion`")
                })?);
            }
        }
        "grains" => entry.grains.extend(map(key, value)?),
        "mine_functions" => entry.mine_functions.extend(map(key, value)?),
        "minion_opts" => return minion_opts(entry, &map(key, value)?),
        _ => return foreign(key, value),
    }
    Ok(())
}

fn minion_opts(entry: &mut RosterEntry, options: &Map) -> Checked<()> {
    let mut unused = Vec::new();
    for (key, value) in options {
        match key.as_str() {
            Some(key @ ("grains" | "mine_functions")) => set(entry, key, value)?,
            _ => unused.push(format!("minion_opts:{key}")),
        }
    }
    let hint = "there is no minion; only `grains` and `mine_functions` are read here";
    if unused.is_empty() { Ok(()) } else { Err(ignored(&unused.join("`, `"), hint)) }
}

fn foreign(key: &str, value: &Value) -> Checked<()> {
    let hint_in = |table: &[(&str, &'static str)]| {
        table.iter().find(|(name, _)| *name == key).map(|(_, hint)| *hint)
    };
    match (hint_in(&IGNORED), hint_in(&UNSUPPORTED)) {
        (None, None) => {
            let hint = did_you_mean(key, KEYS)
                .unwrap_or_else(|| format!("the keys are {}", KEYS.join(", ")));
            Err(Diagnostic::error(Code::RosterUnknownKey, format!("unknown key `{key}`"))
                .hint(hint))
        }
        _ if matches!(value, Value::Null | Value::Bool(false)) => Ok(()),
        (Some(hint), _) => Err(ignored(key, hint)),
        (_, Some(hint)) => {
            Err(Diagnostic::error(Code::RosterUnsupported, format!("`{key}` is not supported"))
                .hint(hint))
        }
    }
}

fn ignored(key: &str, hint: &str) -> Diagnostic {
    Diagnostic::warning(Code::RosterIgnored, format!("`{key}` has no effect")).hint(hint)
}

/// Never shows the value, which may be a password.
fn invalid(key: &str, wanted: &str, example: &str) -> Diagnostic {
    let problem = Diagnostic::error(Code::RosterInvalid, format!("`{key}` must be {wanted}"));
    problem.hint(format!("write it as `{key}: {example}`"))
}

fn line(key: &str, value: &Value) -> Checked<String> {
    // YAML would have turned `yes` into `True`.
    let text = value.scalar_text().filter(|_| value.as_bool().is_none());
    text.filter(|text| !text.is_empty() && !text.contains(['\n', '\r', '\0']))
        .ok_or_else(|| invalid(key, "one line of text", "'TEXT'"))
}

/// ssh puts names into the user's proxy command, which a shell reads.
fn name(key: &str, value: &Value) -> Checked<String> {
    let domain_user = |letter| key != "host" && letter == '\\';
    let plain = |letter: char| {
        letter.is_alphanumeric() || "._-@:%+/".contains(letter) || domain_user(letter)
    };
    let wanted = "a name with no leading `-`, no spaces and no shell characters";
    Some(line(key, value)?)
        .filter(|name| !name.starts_with('-') && name.chars().all(plain))
        .ok_or_else(|| invalid(key, wanted, "NAME"))
}

fn address(value: &Value) -> Checked<String> {
    let text = line("host", value)?;
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&text);
    if bare.matches(':').count() == 1 && !bare.starts_with("ssh://") {
        return Err(invalid("host", "an address with no port", "NAME`, with `port: NUMBER"));
    }
    name("host", &bare.into())
}

fn number(key: &str, value: &Value) -> Checked<u16> {
    let parsed = value.scalar_text().and_then(|text| text.parse().ok());
    parsed
        .filter(|&number| number > 0)
        .ok_or_else(|| invalid(key, "a number from 1 to 65535", "NUMBER"))
}

fn flag(key: &str, value: &Value) -> Checked<bool> {
    let numeric = value.as_int().filter(|number| matches!(number, 0 | 1));
    let flag = value.as_bool().or(numeric.map(|number| number == 1));
    flag.ok_or_else(|| invalid(key, "true or false", "true"))
}

fn map(key: &str, value: &Value) -> Checked<Map> {
    value.as_map().cloned().ok_or_else(|| invalid(key, "a map", "{NAME: VALUE}"))
}
