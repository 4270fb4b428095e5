//! A key's options in `authorized_keys`. sshd has no way to test a line, and ignores the whole key
//! if it cannot read one of them.

const SWITCHES: &str =
    "agent-forwarding port-forwarding pty user-rc x11-forwarding touch-required verify-required";
const MARKS: &str = "cert-authority restrict";
const GIVEN_ONCE: &str = "command from principals";
const VALUED: &str = "environment expiry-time permitlisten permitopen tunnel";

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}

fn is_switch(name: &str) -> bool {
    is_among(MARKS, name) || is_among(SWITCHES, name.to_lowercase().trim_start_matches("no-"))
}

fn takes_value(name: &str) -> bool {
    is_among(GIVEN_ONCE, name) || is_among(VALUED, name)
}

/// The options as sshd reads them, with quotes round any value that lacks them.
pub fn spell(written: &[String]) -> Result<String, String> {
    let mut options: Vec<(&str, Option<String>)> = Vec::new();
    for mut rest in written.iter().map(|text| text.trim()) {
        while !rest.is_empty() {
            let (name, after) = rest.split_at(rest.find([',', '=']).unwrap_or(rest.len()));
            let name = name.trim();
            let (value, after) = match after.strip_prefix('=') {
                Some(text) if takes_value(name) => {
                    value(text).map(|(it, after)| (Some(it), after))?
                }
                None if is_switch(name) => (None, after),
                _ => return Err(format!("sshd has no option `{name}` of that form")),
            };
            if is_among(GIVEN_ONCE, name)
                && options.iter().any(|(other, _)| other.eq_ignore_ascii_case(name))
            {
                return Err(format!("sshd takes `{name}` only once"));
            }
            if value.as_ref().is_some_and(|value| !fits(&name.to_lowercase(), value)) {
                return Err(format!("sshd cannot read that value of `{name}`"));
            }
            options.push((name, value));
            rest = after.trim_start_matches([',', ' ']);
        }
    }
    let has = |name: &str| options.iter().any(|(other, _)| other.eq_ignore_ascii_case(name));
    if has("principals") && !has("cert-authority") {
        return Err("sshd takes `principals` only with `cert-authority`".into());
    }
    let spell = |(name, value): &(&str, Option<String>)| match value {
        Some(value) => format!("{name}=\"{value}\""),
        None => name.to_string(),
    };
    Ok(options.iter().map(spell).collect::<Vec<_>>().join(","))
}

/// What goes between the quotes, and the text after it. With no quotes it runs to the next option.
fn value(text: &str) -> Result<(String, &str), String> {
    if let Some(inside) = text.strip_prefix('"') {
        let is_end =
            |(at, _): &(usize, &str)| !inside.get(..*at).is_some_and(|it| it.ends_with('\\'));
        let (end, _) = inside.match_indices('"').find(is_end).ok_or("a quote is not closed")?;
        let (value, rest) = inside.split_at(end);
        return Ok((value.into(), rest.get(1..).unwrap_or_default()));
    }
    let starts_option = |at: &usize| {
        let name =
            text.get(at + 1..).and_then(|it| it.split([',', '=']).next()).unwrap_or_default();
        is_switch(name) || takes_value(name)
    };
    let end = text.match_indices(',').map(|(at, _)| at).find(starts_option);
    let (value, rest) = text.split_at(end.unwrap_or(text.len()));
    Ok((value.trim_matches('\'').replace("\\\"", "\"").replace('"', "\\\""), rest))
}

fn fits(name: &str, value: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    match name {
        "environment" => value.split_once('=').is_some_and(|(variable, _)| {
            !variable.is_empty()
                && variable.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        }),
        "expiry-time" => {
            let digits = value.trim_end_matches(['Z', 'z']).trim_end_matches("UTC");
            is_number(digits) && [8, 12, 14].contains(&digits.len())
        }
        "permitopen" => value.rsplit_once([':', '/']).is_some_and(|(_, port)| !port.is_empty()),
        "from" => !value.is_empty() && !value.contains(' '),
        _ => !value.ends_with('\\'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_get_their_quotes_and_what_sshd_would_ignore_is_refused() {
        let spelled =
            |options: &[&str]| spell(&options.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(
            spelled(&["from=a,b,no-pty", r#"command=echo "x""#, r#"environment="A=1,pty""#])
                .unwrap(),
            r#"from="a,b",no-pty,command="echo \"x\"",environment="A=1,pty""#
        );
        for bad in [
            "no-such",
            "from",
            "pty=1",
            "from=a,from=b",
            "command=\"x",
            "permitopen=a",
            "principals=a",
        ] {
            assert!(spelled(&[bad]).is_err(), "{bad}");
        }
    }
}
