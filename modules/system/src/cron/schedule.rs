//! When a job runs.

use std::ops::RangeInclusive;

use saltern_contract::{Args, Kind, Signature};
use saltern_model::Diagnostic;
use sha2::{Digest, Sha256};

use crate::common::check_words;

/// Each field, with the values that it may hold.
const FIELDS: [(&str, RangeInclusive<u8>); 5] = [
    ("minute", 0..=59),
    ("hour", 0..=23),
    ("daymonth", 1..=31),
    ("month", 1..=12),
    ("dayweek", 0..=7),
];

const SPECIALS: [&str; 8] =
    ["@reboot", "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

pub fn declare(signature: Signature) -> Signature {
    let about = "As in a crontab; or `random`, or `LOW:HIGH` for a value chosen once.";
    let with_field =
        |signature: Signature, (key, _): &(&str, _)| signature.default(key, Kind::Text, "*", about);
    FIELDS.iter().fold(signature, with_field).optional(
        "special",
        Kind::one_of(&SPECIALS),
        "In place of the five fields.",
    )
}

pub fn check(args: &Args) -> Result<(), Diagnostic> {
    for (key, range) in FIELDS {
        check_words(args, &[key])?;
        let Some(text) = args.text_if_declared(key) else { continue };
        let is_part = |it: char| it.is_ascii_alphanumeric() || "*,/-:~".contains(it);
        let is_minute = text.starts_with(|it: char| it.is_ascii_digit() || "*~".contains(it));
        if !text.chars().all(is_part)
            || key == "minute" && !is_minute && !text.eq_ignore_ascii_case("random")
        {
            let error = args.invalid(key, format!("`{key}` cannot be {text}"));
            return Err(
                error.hint("write it as in a crontab; `commented: true` switches a job off")
            );
        }
        let values = text
            .split(',')
            .filter_map(|part| part.split('/').next())
            .flat_map(|part| part.split(['-', ':']));
        let fits = |value: u64| u8::try_from(value).is_ok_and(|value| range.contains(&value));
        if !values.filter_map(|value| value.parse().ok()).all(fits) {
            let error = args.invalid(key, format!("`{key}` cannot be {text}"));
            return Err(error.hint(format!(
                "give a value from {} to {}",
                range.start(),
                range.end()
            )));
        }
    }
    Ok(())
}

/// A value that was left to chance stays as it is. A new one is drawn from `seed`, so that hosts
/// differ and a dry run shows the value that the real run writes.
pub fn fields(args: &Args, old: Option<&[String]>, seed: &str) -> Vec<String> {
    if let Some(special) = args.text("special") {
        return vec![special.into()];
    }
    let field = |(index, ((key, whole), chance)): (usize, ((&str, RangeInclusive<u8>), u8))| {
        let text = args.required_text(key).to_lowercase();
        let Some(range) = open_range(&text, &whole) else { return text };
        let kept =
            old.and_then(|old| old.get(index)?.parse().ok()).filter(|value| range.contains(value));
        let drawn = || range.clone().cycle().nth(chance.into());
        kept.or_else(drawn).map_or(text, |value| value.to_string())
    };
    FIELDS.into_iter().zip(Sha256::digest(seed)).enumerate().map(field).collect()
}

fn open_range(text: &str, whole: &RangeInclusive<u8>) -> Option<RangeInclusive<u8>> {
    match (text, whole.end()) {
        // Every month has 28 days, and 7 is Sunday again.
        ("random", 31) => Some(1..=28),
        ("random", 7) => Some(0..=6),
        ("random", _) => Some(whole.clone()),
        _ => text
            .split_once(':')
            .and_then(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?)),
    }
}
