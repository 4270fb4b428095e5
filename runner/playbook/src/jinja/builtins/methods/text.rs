//! Methods of text. Indexes count characters.

use minijinja::Value;
use minijinja_contrib::pycompat::unknown_method_callback;

use crate::jinja::builtins::{Args, Builtin, builtin, format};
use crate::jinja::fault::{Fault, Outcome, check_bytes, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python};

pub const TEXT: &[Builtin] = &[
    builtin("upper|lower|capitalize|isascii(self)", "As in Python.", |step, args| {
        Ok(unknown_method_callback(step.state, args.get("self"), args.called(), &[])?)
    }),
    builtin("casefold(self)", "In lower case.", |_, args| {
        Ok(args.text("self")?.to_lowercase().into())
    }),
    builtin("title(self)", "Each word with a capital.", |_, args| {
        Ok(title(&args.text("self")?, |before| !before.is_alphabetic()).into())
    }),
    builtin("swapcase(self)", "Each letter in the other case.", |_, args| {
        let swap = |c: char| match c.is_uppercase() {
            true => c.to_lowercase().to_string(),
            false => c.to_uppercase().to_string(),
        };
        Ok(args.text("self")?.chars().map(swap).collect::<String>().into())
    }),
    builtin(
        "isdigit|isdecimal|isnumeric|isalpha|isalnum|isspace|islower|isupper|istitle(self)",
        "Whether its characters are of this kind.",
        classify,
    ),
    builtin("strip|lstrip|rstrip(self, chars=None)", "Without these at its ends.", |_, args| {
        let (text, chars) = (args.text("self")?, args.optional_text("chars")?);
        let strips = |c: char| chars.as_ref().map_or(c.is_whitespace(), |chars| chars.contains(c));
        Ok(Value::from(match args.called() {
            "lstrip" => text.trim_start_matches(strips),
            "rstrip" => text.trim_end_matches(strips),
            _ => text.trim_matches(strips),
        }))
    }),
    builtin("removeprefix(self, prefix)", "Without this start.", |_, args| {
        let text = args.text("self")?;
        Ok(text.strip_prefix(&*args.text("prefix")?).unwrap_or(&text).into())
    }),
    builtin("removesuffix(self, suffix)", "Without this end.", |_, args| {
        let text = args.text("self")?;
        Ok(text.strip_suffix(&*args.text("suffix")?).unwrap_or(&text).into())
    }),
    builtin("split|rsplit(self, sep=None, maxsplit=-1)", "Its parts.", split),
    builtin("splitlines(self, keepends=False)", "Its lines.", |_, args| {
        let text = args.text("self")?;
        Ok(match args.flag("keepends")? {
            true => values::list(text.split_inclusive('\n')),
            false => values::list(lines(&text)),
        })
    }),
    builtin("partition(self, sep)", "What is before, at and after the first `sep`.", |_, args| {
        let (text, separator) = (args.text("self")?, args.text("sep")?);
        let parts = text.split_once(&*separator).map(|(front, back)| [front, &separator, back]);
        Ok(values::tuple(parts.unwrap_or([&text, "", ""])))
    }),
    builtin("rpartition(self, sep)", "What is before, at and after the last `sep`.", |_, args| {
        let (text, separator) = (args.text("self")?, args.text("sep")?);
        let parts = text.rsplit_once(&*separator).map(|(front, back)| [front, &separator, back]);
        Ok(values::tuple(parts.unwrap_or(["", "", &text])))
    }),
    builtin("join(self, items)", "The items, with it between them.", |_, args| {
        join(&args.items("items")?, &args.text("self")?)
    }),
    builtin("replace(self, old, new, count=-1)", "With `old` replaced by `new`.", |_, args| {
        replace(&args.text("self")?, args)
    }),
    builtin("startswith|endswith(self, part, start=None, end=None)", "As in Python.", has_end),
    builtin("find|rfind|index|rindex(self, part, start=None, end=None)", "Where it is.", find),
    builtin("count(self, part, start=None, end=None)", "How often it occurs.", |_, args| {
        Ok(window(args)?.1.matches(&*args.text("part")?).count().into())
    }),
    builtin("ljust|rjust|center(self, width, fillchar=' ')", "Padded to a width.", |_, args| {
        padded(&args.text("self")?, args.size("width")?, &args.text("fillchar")?, args.called())
    }),
    builtin("zfill(self, width)", "Padded with zeros after its sign.", |_, args| {
        let text = args.text("self")?;
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        let digits = padded(digits, args.size("width")?.saturating_sub(sign.len()), "0", "rjust")?;
        Ok(format!("{sign}{digits}").into())
    }),
    builtin("format(self, *values, **named)", "With its `{}` fields filled.", |_, args| {
        Ok(format::braces(&args.text("self")?, args.rest, &args.named)?.into())
    }),
    builtin("encode|decode(self, encoding='utf-8', errors='strict')", "Itself.", |_, args| {
        match args.text("encoding")?.to_lowercase().as_str() {
            "utf-8" | "utf8" | "ascii" => Ok(args.get("self").clone()),
            other => Err(Fault::invalid(format!("text is always UTF-8, never {other}"))),
        }
    }),
];

pub fn call_on_text(step: &mut Step, text: &Value, name: &str, arguments: &[Value]) -> Outcome {
    crate::jinja::runtime::call_method(step, text, (&name.into(), &"...".into()), arguments)
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// A word starts after each character for which `parts_words` holds.
pub fn title(text: &str, parts_words: fn(char) -> bool) -> String {
    let (mut result, mut starts_word) = (String::new(), true);
    for character in text.chars() {
        if std::mem::replace(&mut starts_word, parts_words(character)) {
            result.extend(character.to_uppercase());
        } else {
            result.extend(character.to_lowercase());
        }
    }
    result
}

fn classify(_: &mut Step, args: &Args) -> Outcome {
    let text = args.text("self")?;
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    let (lower, upper) = (text.contains(char::is_lowercase), text.contains(char::is_uppercase));
    Ok(Value::from(match args.called() {
        "isalpha" => all(char::is_alphabetic),
        "isalnum" => all(char::is_alphanumeric),
        "isspace" => all(char::is_whitespace),
        "islower" => lower && !upper,
        "isupper" => upper && !lower,
        "istitle" => upper && title(&text, |before| !before.is_alphabetic()) == text,
        _ => all(char::is_numeric),
    }))
}

fn split(_: &mut Step, args: &Args) -> Outcome {
    let (text, parts) = (args.text("self")?, args.most("maxsplit")?.saturating_add(1));
    let backwards = args.called() == "rsplit";
    let mut found: Vec<&str> = match args.optional_text("sep")?.as_deref() {
        Some("") => return Err(Fault::invalid("the separator is empty")),
        Some(separator) if backwards => text.rsplitn(parts, separator).collect(),
        Some(separator) => text.splitn(parts, separator).collect(),
        None => words(&text, parts, backwards),
    };
    check_items(found.len())?;
    if backwards {
        found.reverse();
    }
    Ok(values::list(found))
}

fn words(mut rest: &str, most: usize, backwards: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if backwards { rest.trim_end() } else { rest.trim_start() };
        let parted = match backwards {
            true => rest.rsplit_once(char::is_whitespace).map(|(front, word)| (word, front)),
            false => rest.split_once(char::is_whitespace),
        };
        let Some((word, others)) = parted.filter(|_| words.len() + 1 < most) else {
            words.extend(Some(rest).filter(|last| !last.is_empty()));
            return words;
        };
        words.push(word);
        rest = others;
    }
}

pub fn join(items: &[Value], separator: &str) -> Outcome {
    let mut joined = String::new();
    for (index, item) in items.iter().enumerate() {
        joined.extend([if index == 0 { "" } else { separator }, &item.text()?]);
        check_bytes(joined.len())?;
    }
    Ok(joined.into())
}

pub fn replace(text: &str, args: &Args) -> Outcome {
    let (old, new, most) = (args.text("old")?, args.text("new")?, args.most("count")?);
    check_bytes(text.matches(&*old).take(most).count().saturating_mul(new.len()))?;
    Ok(text.replacen(&*old, &new, most).into())
}

/// The part between `start` and `end`, and how many characters come before it.
fn window(args: &Args) -> Outcome<(usize, String)> {
    let text = args.text("self")?;
    let length = text.chars().count();
    let place = |name, otherwise| -> Outcome<usize> {
        let Some(index) = args.optional(name) else { return Ok(otherwise) };
        let (index, length) = (index.expect_int()?, length as i128);
        Ok(if index < 0 { index + length } else { index }.clamp(0, length) as usize)
    };
    let (start, end) = (place("start", 0)?, place("end", length)?);
    Ok((start, text.chars().take(end).skip(start).collect()))
}

fn has_end(_: &mut Step, args: &Args) -> Outcome {
    let ((_, text), part) = (window(args)?, args.get("part"));
    for part in part.list().map_or_else(|| vec![part.clone()], |parts| parts.snapshot()) {
        let part = &*part.text()?;
        if if args.called() == "endswith" { text.ends_with(part) } else { text.starts_with(part) } {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn find(_: &mut Step, args: &Args) -> Outcome {
    let ((start, text), part) = (window(args)?, args.text("part")?);
    match if args.called().starts_with('r') { text.rfind(&*part) } else { text.find(&*part) } {
        Some(offset) => Ok((start + text[..offset].chars().count()).into()),
        None if args.called().ends_with("find") => Ok((-1).into()),
        None => Err(Fault::invalid(format!("`{part}` is not in the text"))),
    }
}

/// `method` is `ljust`, `rjust` or `center`.
pub fn padded(text: &str, width: usize, fill: &str, method: &str) -> Outcome {
    let missing = width.saturating_sub(text.chars().count());
    check_bytes(missing.saturating_mul(fill.len()))?;
    let before = match method {
        "ljust" => 0,
        "rjust" => missing,
        _ => missing / 2 + (missing & width & 1),
    };
    Ok([&fill.repeat(before), text, &fill.repeat(missing - before)].concat().into())
}
