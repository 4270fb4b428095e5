//! Filters on text. Any other input is printed first.

use minijinja::Value;

use crate::jinja::builtins::methods::{self, call_on_text, lines, padded};
use crate::jinja::builtins::{Args, Builtin, builtin, format};
use crate::jinja::fault::{Fault, Outcome, check_bytes};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Python};

pub const FILTERS: &[Builtin] = &[
    builtin("string|safe|to_bytes(value)", "As text.", |_, args| Ok(args.text("value")?.into())),
    builtin("skip(value)", "Nothing.", |_, _| Ok("".into())),
    builtin("upper|lower|capitalize(s)", "Converted to this letter case.", |step, args| {
        call_on_text(step, &args.text("s")?.into(), args.called(), &[])
    }),
    builtin("title(s)", "Each word with a capital.", |_, args| {
        Ok(methods::title(&args.text("s")?, |c| c.is_whitespace() || "-({[<".contains(c)).into())
    }),
    builtin("trim(value, chars=None)", "Without blanks, or `chars`, at its ends.", |step, args| {
        call_on_text(step, &args.text("value")?.into(), "strip", &[args.get("chars").clone()])
    }),
    builtin("replace(s, old, new, count=None)", "With `old` replaced by `new`.", |_, args| {
        methods::replace(&args.text("s")?, args)
    }),
    builtin("center(value, width=80)", "Padded on both sides.", |_, args| {
        padded(&args.text("value")?, args.size("width")?, " ", "center")
    }),
    builtin("format(value, *values, **named)", "With its `%s` fields filled.", |_, args| {
        let given = match args.named.is_empty() {
            true => values::tuple(args.rest.to_vec()),
            false => values::dict(args.named.clone())?,
        };
        Ok(format::percent(&args.text("value")?, &given)?.into())
    }),
    builtin("indent(s, width=4, first=False, blank=False)", "Later lines indented.", indent),
    builtin(
        "truncate(s, length=255, killwords=False, end='...', leeway=5)",
        "Cut to a length.",
        truncate,
    ),
    builtin(
        "wordwrap(s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)",
        "Broken into lines.",
        |_, args| {
            let breaks = (args.flag("break_long_words")?, args.flag("break_on_hyphens")?);
            let (text, width) = (args.text("s")?, args.size("width")?);
            let wrapped = lines(&text).flat_map(|line| wrap(line, width, breaks)).map(Value::from);
            let separator = args.optional_text("wrapstring")?;
            methods::join(&wrapped.collect::<Vec<_>>(), separator.as_deref().unwrap_or("\n"))
        },
    ),
    builtin("wordcount(s)", "How many words it has.", |_, args| {
        let parts_words = |c: char| !c.is_alphanumeric() && c != '_';
        Ok(args.text("s")?.split(parts_words).filter(|word| !word.is_empty()).count().into())
    }),
    builtin("escape|e|forceescape(s)", "Safe inside HTML or XML.", |_, args| {
        Ok(escape_markup(&args.text("s")?).into())
    }),
    builtin("xmlattr(d, autospace=True)", "A map as the attributes of an XML tag.", attributes),
    builtin("urlencode(value)", "Safe inside a URL. A map becomes a query.", urlencode),
    builtin("quote(txt)", "As one word of a shell command.", |_, args| {
        let text = args.text("txt")?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
        Ok(match !text.is_empty() && text.chars().all(is_plain) {
            true => text.into(),
            false => format!("'{}'", text.replace('\'', "'\"'\"'")).into(),
        })
    }),
    builtin("contains_whitespace(text)", "Whether it has a blank.", |_, args| {
        Ok(args.text("text")?.contains(char::is_whitespace).into())
    }),
    builtin("to_snake_case(text)", "`camelCase` as `camel_case`.", snake_case),
    builtin("to_camelcase(text, uppercamel=False)", "`snake_case` as `snakeCase`.", |_, args| {
        let text = args.text("text")?;
        let kept = if args.flag("uppercamel")? { 0 } else { text.find('_').unwrap_or(text.len()) };
        let rest = methods::title(&text[kept..], |before| before == '_').replace('_', "");
        Ok([&text[..kept], &rest].concat().into())
    }),
    builtin("path_join(*parts)", "Joined into one path.", path_join),
    builtin(
        "strftime|date_format(date=None, format='%Y-%m-%d')",
        "Seconds since 1970, or now, as a date in the runner's time zone.",
        |_, args| format_date(args.optional_text("date")?.as_deref(), &args.text("format")?),
    ),
];

fn indent(_: &mut Step, args: &Args) -> Outcome {
    let margin = match args.get("width").as_str() {
        Some(margin) => margin.into(),
        None => " ".repeat(args.size("width")?),
    };
    let (first, blank) = (args.flag("first")?, args.flag("blank")?);
    let (text, mut result) = (args.text("s")? + "\n", String::new());
    for (index, line) in lines(&text).enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        let newline = if index == 0 { "" } else { "\n" };
        result.extend([newline, if is_indented { &margin } else { "" }, line]);
        check_bytes(result.len())?;
    }
    Ok(result.into())
}

fn truncate(_: &mut Step, args: &Args) -> Outcome {
    let (text, end, length) = (args.text("s")?, args.text("end")?, args.size("length")?);
    if text.chars().count() <= length + args.size("leeway")? {
        return Ok(text.into());
    }
    let cut: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let whole_words = cut.rsplit_once(' ').map_or(&*cut, |(front, _)| front);
    Ok([if args.flag("killwords")? { &cut } else { whole_words }, &end].concat().into())
}

/// As Python's `textwrap.wrap`, but empty text is one empty line.
pub fn wrap(text: &str, width: usize, (breaks_words, at_hyphens): (bool, bool)) -> Vec<String> {
    let (mut done, mut line, width) = (Vec::new(), String::new(), width.max(1));
    let length = |text: &str| text.chars().count();
    for mut word in text.split_inclusive(|c: char| c.is_whitespace() || (at_hyphens && c == '-')) {
        while length(&line) + length(word.trim_end()) > width && !word.trim().is_empty() {
            if breaks_words && length(word.trim_end()) > width {
                let room = width.saturating_sub(length(&line));
                let end = word.char_indices().nth(room).map_or(word.len(), |(offset, _)| offset);
                line.push_str(&word[..end]);
                word = &word[end..];
            } else if line.is_empty() {
                break;
            }
            done.push(std::mem::take(&mut line).trim_end().into());
        }
        line.push_str(word);
    }
    done.push(line.trim_end().into());
    done
}

fn escape_markup(text: &str) -> String {
    let escapes = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    escapes.iter().fold(text.into(), |text: String, (plain, escaped)| text.replace(*plain, escaped))
}

fn attributes(_: &mut Step, args: &Args) -> Outcome {
    let mut result = String::new();
    for (key, value) in args.dict("d")?.pairs() {
        if !value.is_none() && !value.is_missing() {
            let (key, value) = (escape_markup(&key.text()?), escape_markup(&value.text()?));
            result += &format!(" {key}=\"{value}\"");
            check_bytes(result.len())?;
        }
    }
    Ok(if args.flag("autospace")? { &result } else { result.trim_start() }.into())
}

fn urlencode(_: &mut Step, args: &Args) -> Outcome {
    let value = args.get("value");
    let encode = |part: &Value| Ok(minijinja::filters::urlencode(&part.text()?.into())?);
    let Some(query) = value.dict() else { return encode(value).map(Value::from) };
    let field = |(key, value): &(Value, Value)| -> Outcome {
        let field: String = [encode(key)?, encode(value)?].join("=");
        Ok(field.replace("%20", "+").replace('/', "%2F").into())
    };
    methods::join(&query.pairs().iter().map(field).collect::<Outcome<Vec<_>>>()?, "&")
}

fn snake_case(_: &mut Step, args: &Args) -> Outcome {
    let letters: Vec<char> = args.text("text")?.chars().collect();
    let is_lower = |index: usize| letters.get(index).is_some_and(|letter| letter.is_lowercase());
    let mut result = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() && (is_lower(index - 1) || is_lower(index + 1)) {
            result.push('_');
        }
        result.extend(letter.to_lowercase());
    }
    Ok(result.into())
}

fn path_join(_: &mut Step, args: &Args) -> Outcome {
    let joined = methods::join(args.rest, "/")?.to_string();
    let root = if joined.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in joined.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    Ok(format!("{root}{}", parts.join("/")).into())
}

pub fn format_date(date: Option<&str>, format: &str) -> Outcome {
    crate::jinja::reuse::reads::note_unrepeatable();
    let moment = match date {
        None | Some("now") => Some(jiff::Timestamp::now()),
        Some(date) => {
            let seconds = date.parse::<f64>().ok().filter(|seconds| seconds.is_finite());
            seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds as i64).ok())
        }
    };
    let moment = moment.ok_or_else(|| Fault::invalid("expected seconds since 1970, or None"))?;
    let local = moment.to_zoned(jiff::tz::TimeZone::system());
    // Python's `%f` is always microseconds.
    let text = jiff::fmt::strtime::format(format.replace("%f", "%6f"), &local);
    text.map(Value::from).map_err(|error| Fault::invalid(error.to_string()))
}
