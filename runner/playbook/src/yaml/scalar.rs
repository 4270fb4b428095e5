//! The types of unquoted text, by YAML 1.1 with Salt's two changes: a leading zero does not mean
//! octal, and a date stays text.

use base64::Engine;
use saltern_model::Value;

pub(super) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).map_or_else(|| text.into(), |number| number.spelled(text)),
    }
}

/// The value of `!!tag text`, if the tag is known and the text fits it.
pub(super) fn tagged(tag: &str, text: &str) -> Option<Value> {
    match tag {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => plain(&text.to_lowercase()).as_bool().map(Value::from),
        "int" => Some(Value::from(plain(text).as_int().or(text.parse().ok())?).spelled(text)),
        "float" => Some(Value::from(plain(text).as_float().or(text.parse().ok())?).spelled(text)),
        "binary" => {
            let packed: String = text.split_whitespace().collect();
            let bytes = base64::engine::general_purpose::STANDARD.decode(packed).ok()?;
            Some(saltern_model::decode(&bytes).into())
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (signed, negative) = (unsigned.len() < text.len(), text.starts_with('-'));
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    if let Some(size) = integer(unsigned, signed) {
        return Some(Value::from(if negative { -size } else { size }));
    }
    float(unsigned, signed).map(|size| Value::from(if negative { -size } else { size }))
}

fn integer(text: &str, signed: bool) -> Option<i128> {
    if let Some(digits) = text.strip_prefix("0b") {
        in_base(digits, 2)
    } else if let Some(digits) = text.strip_prefix("0x") {
        in_base(digits, 16)
    } else if text.starts_with('0') {
        // Salt strips the zeros of what looks octal, but overlooks those after a sign.
        in_base(text, 8).and(in_base(text, if signed { 8 } else { 10 }))
    } else {
        sexagesimal(text)
    }
}

fn in_base(digits: &str, base: u32) -> Option<i128> {
    let valid = digits.chars().all(|digit| digit == '_' || digit.is_digit(base));
    valid.then(|| i128::from_str_radix(&digits.replace('_', ""), base).ok())?
}

/// `90`, or `1:30` for the same number.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = in_base(parts.next()?, 10)?;
    parts.try_fold(first, |total, part| {
        let fits = part.len() <= 2 && !part.contains('_');
        let part = in_base(part, 10).filter(|part| fits && *part < 60)?;
        total.checked_mul(60)?.checked_add(part)
    })
}

fn float(text: &str, signed: bool) -> Option<f64> {
    match text {
        ".inf" | ".Inf" | ".INF" => return Some(f64::INFINITY),
        ".nan" | ".NaN" | ".NAN" if !signed => return Some(f64::NAN),
        _ => {}
    }
    let only_digits = |part: &str| part.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit());
    let (whole, rest) = text.split_once('.')?;
    if whole.contains(':') {
        let fraction: f64 = format!("0.{}", rest.replace('_', "")).parse().ok()?;
        return only_digits(rest).then_some(sexagesimal(whole)? as f64 + fraction);
    }
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let starts_well = !whole.is_empty()
        || (!signed && fraction.starts_with(|first: char| first.is_ascii_digit()));
    let exponent_is_signed = exponent.starts_with(['+', '-']) && !exponent.contains('_');
    let valid = starts_well && exponent_is_signed && only_digits(whole) && only_digits(fraction);
    valid.then(|| text.replace('_', "").parse().ok())?
}
