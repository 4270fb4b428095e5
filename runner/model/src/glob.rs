//! Python's `fnmatch`, which Salt uses for targets, requisites and file patterns.

/// `*` and `?` also match `/`; `[a-c]` and `[!a]` are sets; an unclosed `[` is plain text.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the last star ever needs to take more, so this never runs away.
    let mut after_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let Some((character, remaining)) = split_first(text) else { return pattern.is_empty() };
        if let Some(rest) = take_one(pattern, character) {
            (pattern, text) = (rest, remaining);
            continue;
        }
        let Some((rest, taken)) = after_star else { return false };
        (pattern, text) = (rest, split_first(taken).map_or("", |(_, longer)| longer));
        after_star = Some((pattern, text));
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

/// The rest of the pattern, if its first element matches `character`.
fn take_one(pattern: &str, character: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '[' {
        let (negated, body) = rest.strip_prefix('!').map_or((false, rest), |body| (true, body));
        if let Some((end, _)) = body.char_indices().skip(1).find(|(_, found)| *found == ']') {
            return (set_contains(&body[..end], character) != negated).then(|| &body[end + 1..]);
        }
    }
    (first == '?' || first == character).then_some(rest)
}

fn set_contains(mut set: &str, character: char) -> bool {
    while let Some((low, rest)) = split_first(set) {
        let (high, rest) = rest.strip_prefix('-').and_then(split_first).unwrap_or((low, rest));
        if (low..=high).contains(&character) {
            return true;
        }
        set = rest;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::glob_matches;

    #[test]
    fn patterns_match_as_in_python() {
        let matching =
            [("*", ""), ("a*c", "a/b/c"), ("db?", "dbé"), ("n[0-3]", "n2"), ("[a", "[a")];
        for (pattern, text) in matching {
            assert!(glob_matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a*c", "acb"), ("db?", "db"), ("n[!0-3]", "n2"), ("", "a")] {
            assert!(!glob_matches(pattern, text), "{pattern} {text}");
        }
    }
}
