//! A `stateful` command's own account of what it did.

use saltern_contract::Kind;
use saltern_model::{Map, Value};

#[derive(Debug, Default, PartialEq)]
pub struct Account {
    pub changed: bool,
    pub comment: Option<String>,
    /// Whatever else it said.
    pub details: Map,
    /// The output that came before the account.
    pub stdout: String,
}

impl Account {
    /// The whole output is a JSON object, or its last line is `name=value` pairs.
    pub fn read(stdout: &str) -> Result<Self, &'static str> {
        let stdout = stdout.trim_end();
        let (before, mut details) = match serde_json::from_str::<Value>(stdout) {
            Ok(Value::Map(map)) => ("", map),
            Ok(_) => return Err("its JSON is not an object"),
            Err(_) => {
                let (before, last) = stdout.rsplit_once('\n').unwrap_or(("", stdout));
                (before, pairs(last).ok_or("its last line is not name=value pairs")?)
            }
        };
        let changed = details.shift_remove("changed").unwrap_or(false.into());
        let changed = Kind::Bool.coerce(&changed).ok_or("`changed` is neither yes nor no")?;
        Ok(Self {
            changed: changed.is_truthy(),
            comment: details.shift_remove("comment").map(|comment| comment.to_string()),
            details,
            stdout: before.into(),
        })
    }
}

fn pairs(line: &str) -> Option<Map> {
    let pair = |word: &String| word.split_once('=').map(|(key, text)| (key.into(), text.into()));
    shlex::split(line)?.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_line_is_the_account() {
        let account = Account::read("changed=no\nchanged=yes comment='a b' n=1\n").unwrap();
        assert!(account.changed);
        assert_eq!((account.comment.unwrap(), account.stdout), ("a b".into(), "changed=no".into()));
        assert_eq!(Account::read(""), Ok(Account::default()));
        assert!(Account::read("all done").is_err());
        assert!(Account::read("changed=perhaps").is_err());
    }
}
