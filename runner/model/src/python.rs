//! Printing a value as Python's `str` does, which is what Salt's users see and rely on.

use std::fmt::{self, Display, Formatter, Write};

use crate::{Number, Value};

impl Display for Value {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            other => write_repr(out, other),
        }
    }
}

impl Value {
    /// As Python's `repr`: text is in quotes.
    pub fn repr(&self) -> String {
        fmt::from_fn(|out| write_repr(out, self)).to_string()
    }
}

fn write_repr(out: &mut Formatter, value: &Value) -> fmt::Result {
    let separator = |index| if index == 0 { "" } else { ", " };
    match value {
        Value::Int(Number { spelling: Some(written), .. })
        | Value::Float(Number { spelling: Some(written), .. }) => out.write_str(written),
        Value::Null => out.write_str("None"),
        Value::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
        Value::Int(number) => write!(out, "{}", number.value),
        Value::Float(number) => write_float(out, number.value),
        Value::Text(text) => write_quoted(out, text),
        Value::List(items) => {
            out.write_char('[')?;
            for (index, item) in items.iter().enumerate() {
                out.write_str(separator(index))?;
                write_repr(out, item)?;
            }
            out.write_char(']')
        }
        Value::Map(map) => {
            out.write_char('{')?;
            for (index, (key, item)) in map.iter().enumerate() {
                out.write_str(separator(index))?;
                write_repr(out, key)?;
                out.write_str(": ")?;
                write_repr(out, item)?;
            }
            out.write_char('}')
        }
    }
}

fn write_float(out: &mut Formatter, value: f64) -> fmt::Result {
    // Rust's `Debug` turns to exponents at the same sizes as Python, but writes them shorter.
    let text = format!("{value:?}").to_lowercase();
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
        None => out.write_str(&text),
    }
}

fn write_quoted(out: &mut Formatter, text: &str) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            special if special == quote || special == '\\' => write!(out, "\\{special}")?,
            control if control.is_control() => write!(out, "\\x{:02x}", u32::from(control))?,
            plain => out.write_char(plain)?,
        }
    }
    out.write_char(quote)
}

#[cfg(test)]
mod tests {
    use crate::Value;

    #[test]
    fn values_print_as_in_python() {
        let items: [Value; 6] =
            ["it's".into(), "a\nb".into(), Value::Null, 2.0.into(), 1e20.into(), 1e-7.into()];
        let data = Value::map([("on", true.into()), ("all", Value::list(items))]);
        assert_eq!(
            data.to_string(),
            r#"{'on': True, 'all': ["it's", 'a\nb', None, 2.0, 1e+20, 1e-07]}"#
        );
    }
}
