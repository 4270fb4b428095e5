//! A user's line in `/etc/shadow`: the password and its ageing.

use saltern_contract::{Args, Failure, Given, HostQuestion, Item, Items};
use saltern_model::{Map, Value};
use saltern_transport::{Output, quote};

use super::crypt;
use crate::common::old_and_new;
use crate::script::{PRELUDE, answer};

/// In the file's order: the state's argument, the key in `shadow.info`, and chage's option.
pub const AGEING: [(&str, &str, &str); 6] = [
    ("date", "lstchg", "-d"),
    ("mindays", "min", "-m"),
    ("maxdays", "max", "-M"),
    ("warndays", "warn", "-W"),
    ("inactdays", "inact", "-I"),
    ("expire", "expire", "-E"),
];

#[derive(Clone, Debug)]
pub struct ShadowOf(pub String);

#[derive(Clone)]
pub struct Shadow {
    pub hash: String,
    /// As in [`AGEING`], with -1 for a field that is empty.
    pub days: [i128; 6],
}

impl HostQuestion for ShadowOf {
    type Answer = Option<Shadow>;

    fn given(&self, given: &Given, _: Option<&Self::Answer>) -> Option<Self::Answer> {
        given.is_whole().then(|| Some(Shadow { hash: "!".into(), days: [-1; 6] }))
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        let item = |it: &Shadow| {
            Item::with_contents("set", &format!("{} {:?}", it.hash, it.days.get(1..)))
        };
        Some(answer.iter().map(|it| (format!("password of {}", self.0), item(it))).collect())
    }

    fn script(&self) -> String {
        let search = r#"while IFS= read -r line; do
                case $line in "$name":*) printf '%s\n' "$line" ;; esac
            done </etc/shadow"#;
        format!("{PRELUDE}name={}\n{search}", quote(&self.0))
    }

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure> {
        let line = answer("read /etc/shadow, which needs root", &output)?;
        let mut fields = line.split(':').skip(1);
        let Some(hash) = fields.next() else { return Ok(None) };
        let days = [(); 6].map(|()| fields.next().and_then(|days| days.parse().ok()).unwrap_or(-1));
        Ok(Some(Shadow { hash: hash.into(), days }))
    }
}

/// What has to be done to a shadow line.
pub struct Update {
    pub after: Shadow,
    pub changes: Map,
    /// It finds the user's name in `$user`.
    pub script: String,
    /// For chpasswd, on standard input.
    pub input: String,
}

impl Update {
    pub fn is_asked_for(args: &Args) -> bool {
        let mut keys = AGEING.iter().map(|(key, ..)| *key).chain(["password", "password_lock"]);
        args.flag("empty_password") || keys.any(|key| args.get(key).is_some())
    }

    /// `old` is `None` for a user who is about to be made.
    pub fn new(args: &Args, old: Option<&Shadow>) -> Self {
        let after = old.cloned().unwrap_or(Shadow { hash: "!".into(), days: [i128::MIN; 6] });
        let mut update =
            Self { after, changes: Map::default(), script: String::new(), input: String::new() };
        update.set_password(args);
        update.set_lock(args);
        for ((key, _, option), days) in AGEING.iter().zip(&mut update.after.days) {
            if let Some(wanted) = args.int(key).filter(|wanted| wanted != days) {
                let old = old.map(|_| *days);
                update.changes.insert((*key).into(), old_and_new(old, wanted));
                update.script += &format!("chage {option} {wanted} \"$user\"\n");
                *days = wanted;
            }
        }
        update
    }

    fn set_password(&mut self, args: &Args) {
        let stored = self.after.hash.as_str();
        if args.flag("empty_password") {
            let is_empty = stored.is_empty() || (args.flag("password_lock") && stored == "!");
            if !is_empty {
                self.record("password", "emptied", "usermod -p '' \"$user\"", String::new());
            }
            return;
        }
        let Some(password) = args.text("password").filter(|text| !text.is_empty()) else { return };
        let is_unset = stored.trim_matches(['!', '*']).is_empty() && !stored.is_empty();
        // With `password_lock`, the mark of the lock is not part of the password.
        let unlocked =
            args.get("password_lock").and_then(|_| stored.strip_prefix('!')).unwrap_or(stored);
        let (is_right, command, hash) = match args.flag("hash_password") {
            true => (
                crypt::matches(password, unlocked),
                "chpasswd -c SHA512",
                crypt::hash(password, "simulated"),
            ),
            false => (password == unlocked || password == stored, "chpasswd -e", password.into()),
        };
        if !is_right && (is_unset || args.flag("enforce_password")) {
            self.input = format!("{}:{password}\n", args.name());
            self.record("password", "changed", command, hash);
        }
    }

    fn set_lock(&mut self, args: &Args) {
        match (args.get("password_lock").map(Value::is_truthy), self.after.hash.strip_prefix('!')) {
            (Some(true), None) => {
                self.record(
                    "password_lock",
                    "locked",
                    "usermod -L \"$user\"",
                    format!("!{}", self.after.hash),
                );
            }
            // With no password behind it, lifting the lock would let anyone in.
            (Some(false), Some(hash)) if !hash.trim_matches('!').is_empty() => {
                self.record("password_lock", "unlocked", "usermod -U \"$user\"", hash.into());
            }
            _ => {}
        }
    }

    fn record(&mut self, key: &str, change: &str, command: &str, hash: String) {
        self.changes.insert(key.into(), change.into());
        self.script += &format!("{command}\n");
        self.after.hash = hash;
    }
}
