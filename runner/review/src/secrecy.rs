//! Keeping secrets out of saved facts.

use saltern_contract::files::{saved_texts, withhold_contents};
use saltern_engine::{Lookup, SavedHost};
use saltern_model::{Secrets, Value};
use saltern_transport::Answers;

/// Returns the paths of the files that are left as digests, and how many answers were dropped.
pub(crate) fn clean_answers(answers: &mut Answers, secrets: &Secrets) -> (Vec<String>, usize) {
    let holds_one = |text: &str| has_a_key(text) || secrets.mask(text) != text;
    let withheld = withhold_contents(answers, |path, bytes| {
        names_a_secret(path.rsplit('/').next().unwrap_or(path).trim_start_matches("passwd"))
            || holds_one(&String::from_utf8_lossy(bytes))
    });
    let asked = answers.len();
    answers.retain(|name, answer| {
        let is_command = name.starts_with("output of");
        !(is_command && (names_a_secret(name) || withheld.iter().any(|path| name.contains(path))))
            && !holds_one(name)
            && !saved_texts(answer).iter().any(|text| holds_one(text))
    });
    (withheld, asked - answers.len())
}

/// Returns how many lookups were dropped. `withheld` are the files that were saved as digests.
pub(crate) fn clean_host(host: &mut SavedHost, secrets: &Secrets, withheld: &[String]) -> usize {
    let asked = host.lookups.len();
    host.lookups.retain(|call, lookup| {
        let answer = match lookup {
            Lookup::Value(value) => value.clone(),
            Lookup::Error(cause) => cause.as_str().into(),
        };
        let quotes_a_file =
            answer.as_bool().is_none() && withheld.iter().any(|it| call.contains(it));
        let both = Value::list([call.into(), answer]);
        secrets.mask_value(&both) == both
            && !(quotes_a_file || names_a_secret(call) || has_a_key(&both.to_string()))
    });
    host.grains = secrets.mask_value(&host.grains);
    host.mine_functions = secrets.mask_value(&host.mine_functions);
    asked - host.lookups.len()
}

/// Whether or not the project lists it.
fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace("/etc/passwd", "");
    ["shadow", "secret", "password", "passwd", "token"].iter().any(|word| name.contains(word))
}

/// A private key, or a URL with a password.
pub(crate) fn has_a_key(text: &str) -> bool {
    ["PRIVATE KEY", "client-key-data", "AGE-SECRET-KEY"].iter().any(|mark| text.contains(mark))
        || text.split("://").skip(1).any(|rest| {
            let authority = rest.split(['/', ' ', '\n', '"', '\'']).next().unwrap_or_default();
            authority.split_once('@').is_some_and(|(login, _)| login.contains(':'))
        })
}
