//! Filters that make or work on numbers and booleans.

use minijinja::Value;

use super::selecting::picked;
use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::runtime::binary;
use crate::jinja::session::Step;
use crate::jinja::values::{Number, Python};

pub const FILTERS: &[Builtin] = &[
    builtin("int(value, default=0, base=10)", "As a whole number, or the default.", |_, args| {
        let value = args.get("value").defined()?;
        let base = args.size("base")? as u32;
        let whole = value.as_str().and_then(|text| parse_whole(text, base));
        let finite = || read(value).filter(|number| number.float().is_finite());
        let whole = whole.or_else(|| finite().map(Number::whole));
        Ok(whole.map_or_else(|| args.get("default").clone(), |whole| Number::Int(whole).into()))
    }),
    builtin("float(value, default=0.0)", "As a decimal number, or the default.", |_, args| {
        let number = read(args.get("value").defined()?);
        Ok(number.map_or_else(|| args.get("default").clone(), |number| number.float().into()))
    }),
    builtin("to_num|str_to_num(text)", "As a number, if it is one.", |_, args| {
        Ok(read(args.get("text").defined()?).map_or_else(|| args.get("text").clone(), Value::from))
    }),
    builtin("is_hex(value)", "Whether it is a hexadecimal number.", |_, args| {
        let digits = args.get("value").defined()?.as_str().map(|text| without_prefix(text, 16));
        let is_hex = |digits: &str| digits.chars().all(|digit| digit.is_ascii_hexdigit());
        Ok(digits.is_some_and(|digits| !digits.is_empty() && is_hex(digits)).into())
    }),
    builtin("to_bool(val)", "`yes`, `true`, `1` and what is not empty, as `True`.", |_, args| {
        let value = args.get("val").defined()?;
        Ok(Value::from(match (value.as_str(), Number::of(value)) {
            (Some(text), _) => matches!(text.to_lowercase().as_str(), "yes" | "true" | "1"),
            (_, Some(number)) => matches!(number, Number::Int(1..)),
            _ => value.is_true(),
        }))
    }),
    builtin("abs(value)", "Without its sign.", |_, args| {
        Ok(Value::from(match number(args)? {
            Number::Int(whole) => Number::Int(whole.saturating_abs()),
            Number::Float(real) => Number::Float(real.abs()),
        }))
    }),
    builtin("round(value, precision=0, method='common')", "Rounded; or `ceil`, `floor`.", round),
    builtin("sum(iterable, attribute=None, start=0)", "Its items added up.", |step, args| {
        let items = picked(args.items("iterable")?, args)?;
        items.iter().try_fold(args.get("start").clone(), |sum, item| binary(step, "+", &sum, item))
    }),
    builtin("avg(lst)", "The mean of its items.", |step, args| {
        let items = args.items("lst")?;
        let sum = items.iter().try_fold(0.into(), |sum, item| binary(step, "+", &sum, item))?;
        binary(step, "/", &sum, &items.len().into())
    }),
    builtin("filesizeformat(value, binary=False)", "Bytes as `1.5 MB`.", file_size),
    builtin(
        "human_to_bytes(size, default_unit='B', handle_metric=False)",
        "`2G` as bytes.",
        |_, args| Ok(Number::Int(bytes(args)?.unwrap_or(0)).into()),
    ),
];

fn number(args: &Args) -> Outcome<Number> {
    Number::of(args.get("value")).ok_or_else(|| args.get("value").is_not("a number"))
}

fn without_prefix(digits: &str, base: u32) -> &str {
    let prefix = match base {
        2 => "0b",
        8 => "0o",
        16 => "0x",
        _ => "",
    };
    let written = digits.get(..prefix.len()).filter(|start| start.eq_ignore_ascii_case(prefix));
    &digits[written.map_or(0, str::len)..]
}

fn parse_whole(text: &str, base: u32) -> Option<i128> {
    let base = Some(base).filter(|base| (2..=36).contains(base))?;
    i128::from_str_radix(&without_prefix(text.trim(), base).replace('_', ""), base).ok()
}

/// A number, or text that spells one.
fn read(value: &Value) -> Option<Number> {
    let Some(text) = value.as_str() else { return Number::of(value) };
    parse_whole(text, 10).map(Number::Int).or_else(|| text.trim().parse().ok().map(Number::Float))
}

fn round(_: &mut Step, args: &Args) -> Outcome {
    let (number, precision) = (number(args)?, args.int("precision")?.clamp(-300, 300) as i32);
    let (real, scale) = (number.float(), 10f64.powi(precision));
    let coarse = (real * scale).round_ties_even() / scale;
    Ok(match (&*args.text("method")?, number, usize::try_from(precision)) {
        ("ceil", ..) => ((real * scale).ceil() / scale).into(),
        ("floor", ..) => ((real * scale).floor() / scale).into(),
        ("common", Number::Int(_), Ok(_)) => number.into(),
        ("common", Number::Int(_), _) => Number::Int(coarse.round() as i128).into(),
        // Printing rounds the exact value, as Python does; scaling it first would not.
        ("common", _, Ok(digits)) => format!("{real:.digits$}").parse().unwrap_or(real).into(),
        ("common", ..) => coarse.into(),
        _ => return Err(Fault::invalid("the method is `common`, `ceil` or `floor`")),
    })
}

fn file_size(_: &mut Step, args: &Args) -> Outcome {
    let value = args.get("value");
    let mut size = read(value).ok_or_else(|| value.is_not("a number"))?.float();
    let binary = args.flag("binary")?;
    let (base, letters, unit) =
        if binary { (1024.0, "KMGTPEZY", "iB") } else { (1e3, "kMGTPEZY", "B") };
    let mut text = format!("{} Byte{}", size.trunc(), if size == 1.0 { "" } else { "s" });
    for letter in letters.chars() {
        if size >= base {
            size /= base;
            text = format!("{size:.1} {letter}{unit}");
        }
    }
    Ok(text.into())
}

fn bytes(args: &Args) -> Outcome<Option<i128>> {
    let (size, default_unit) = (args.text("size")?, args.text("default_unit")?);
    let unit = size.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = size.trim().strip_suffix(unit).and_then(|amount| amount.parse::<f64>().ok());
    let unit = if unit.is_empty() { &default_unit } else { unit.trim() }.to_lowercase();
    let Some((letter, ending @ ("" | "b" | "ib"))) = unit.split_at_checked(1) else {
        return Ok(None);
    };
    let base: f64 = if ending == "b" && args.flag("handle_metric")? { 1000.0 } else { 1024.0 };
    let scale = "bkmgtpezy".find(letter).map(|power| base.powi(power as i32));
    Ok(amount.zip(scale).map(|(amount, scale)| (amount * scale) as i128))
}
