//! `file.serialize`

use saltern_contract::files::FileQuery;
use saltern_contract::{
    Args, Claim, Context, Decision, Facts, Halt, Kind, Observed, Parameter, Prepared, Query, State,
    StateSpec,
};
use saltern_model::{Code, Diagnostic, JsonStyle, Value, YamlStyle};

use super::managed::Managed;
use super::merge::{self, YamlMerge};
use crate::arguments;
use crate::source::{Origins, TreeFile};

pub fn spec() -> StateSpec {
    let formats = Kind::one_of(&["yaml", "json", "YAML", "JSON", "configparser", "keyvalue"]);
    let signature = arguments::on_path("A file that holds given data as YAML, JSON, INI or `key=value` lines.")
        .optional("dataset", Kind::Any, "The data.")
        .optional("dataset_pillar", Kind::Text, "The pillar key that holds it.")
        .with(
            Parameter::new("serializer", formats, "The format; YAML by default.")
                .alias("formatter"),
        )
        .optional(
            "serializer_opts",
            Kind::list_of(Kind::Map),
            "`indent` and `sort_keys`; for YAML `default_flow_style`, `width`, `allow_unicode`, \
             `explicit_start` and `explicit_end`; for JSON `ensure_ascii` and `separators`; for keyvalue `separator`.",
        )
        .flag("merge_if_exists", false, "Merge the data into what the file holds.")
        .unsupported(&["deserializer_opts"]);
    StateSpec::new(Managed::declare(signature), prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    arguments::at_most_one(args, &["dataset", "dataset_pillar"])?;
    let data = match args.text("dataset_pillar") {
        Some(key) => context.pillar.traverse(key, ":").ok_or_else(|| {
            let error = args.invalid("dataset_pillar", format!("there is no pillar key `{key}`"));
            error.hint("`saltern show pillar` lists them")
        }),
        None => (args.get("dataset").filter(|data| !data.is_null()))
            .ok_or_else(|| arguments::missing(args, "dataset", "there is no data to write")),
    }?;
    if let Some(text) = super::flat_formats::text(args, data)? {
        return Ok(Box::new(Managed::read(args, Some(TreeFile::of_text(text.into()).into()))?));
    }
    let format = Format::read(args)?;
    if !args.flag("merge_if_exists") {
        return Ok(Box::new(Managed::read(args, Some(format.file(data)))?));
    }
    let (file, data) = (Managed::read(args, None)?, merge::without_spelling(data));
    Ok(Box::new(Merged { file, data, format, load_yaml: context.load_yaml }))
}

#[derive(Clone)]
enum Format {
    Yaml { style: YamlStyle, start: bool, end: bool },
    Json(JsonStyle),
}

impl Format {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        let unicode = args.flag("encoding");
        let mut format = match args.required_text("serializer").eq_ignore_ascii_case("json") {
            true => Self::Json(JsonStyle {
                indent: Some(2),
                sort_keys: true,
                ascii: false,
                ..JsonStyle::default()
            }),
            false => Self::Yaml {
                style: YamlStyle { unicode, ..YamlStyle::default() },
                start: false,
                end: false,
            },
        };
        for (key, value) in args.list("serializer_opts").iter().filter_map(Value::as_map).flatten()
        {
            format.set(&key.to_string(), value).ok_or_else(|| {
                let message =
                    format!("saltern does not implement `{key}: {value}` for this format");
                let error = Diagnostic::error(Code::UnsupportedArgument, message);
                error
                    .at(args.position("serializer_opts"))
                    .hint("`saltern modules file` lists the options")
            })?;
        }
        Ok(format)
    }

    fn set(&mut self, option: &str, value: &Value) -> Option<()> {
        let (flag, number) = (value.is_truthy(), value.as_int().and_then(|it| it.try_into().ok()));
        match (self, option) {
            (Self::Json(style), "indent") => style.indent = number,
            (Self::Json(style), "sort_keys") => style.sort_keys = flag,
            (Self::Json(style), "ensure_ascii") => style.ascii = flag,
            (Self::Json(style), "separators") => {
                let [comma, colon] = value.items() else { return None };
                style.separators = Some((comma.to_string(), colon.to_string()));
            }
            (Self::Yaml { style, .. }, "indent") => style.indent = number?,
            (Self::Yaml { style, .. }, "width") => style.width = number.unwrap_or(usize::MAX),
            (Self::Yaml { style, .. }, "sort_keys") => style.sort_keys = flag,
            (Self::Yaml { style, .. }, "allow_unicode") => style.unicode = flag,
            (Self::Yaml { style, .. }, "default_flow_style") => style.flow = value.as_bool(),
            (Self::Yaml { start, .. }, "explicit_start") => *start = flag,
            (Self::Yaml { end, .. }, "explicit_end") => *end = flag,
            _ => return None,
        }
        Some(())
    }

    fn file(&self, data: &Value) -> Origins {
        TreeFile::of_text(self.text(data).into()).into()
    }

    fn text(&self, data: &Value) -> String {
        match self {
            Self::Json(style) => style.dump(data) + "\n",
            Self::Yaml { style, start, end } => {
                let (start, end) =
                    (if *start { "---\n" } else { "" }, if *end { "...\n" } else { "" });
                format!("{start}{}\n{end}", style.dump(data))
            }
        }
    }
}

/// The contents depend on what the file holds, so they are made when the state decides.
struct Merged {
    file: Managed,
    data: Value,
    format: Format,
    load_yaml: fn(&str) -> Result<Value, String>,
}

impl Merged {
    fn parse(&self, bytes: &[u8]) -> Result<Value, String> {
        let text = std::str::from_utf8(bytes).map_err(|error| error.to_string())?;
        match self.format {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Format::Json(_) => merge::load_json(text.trim_start_matches('\u{feff}')),
            Format::Yaml { .. } => (self.load_yaml)(text),
        }
    }

    /// What the merge does not change stays as it was written.
    fn text(&self, old_text: &str, old: &Value, merged: &Value) -> Result<String, String> {
        let mut format = self.format.clone();
        match &mut format {
            Format::Json(style) => style.keep_spelling = true,
            Format::Yaml { style, .. } if old.as_map().is_some_and(|map| !map.is_empty()) => {
                let style = YamlStyle { keep_spelling: true, flow: Some(false), ..style.clone() };
                // A file in the serializer's own layout stays in it, with its keys sorted.
                if self.format.text(old) != old_text {
                    return YamlMerge { load: self.load_yaml, style }.file(old_text, old, merged);
                }
            }
            Format::Yaml { .. } => {}
        }
        Ok(format.text(merged))
    }
}

impl State for Merged {
    fn needs(&self) -> Vec<Query> {
        [self.file.needs(), vec![FileQuery::Contents(self.file.path.clone()).into()]].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let path = &self.file.path;
        let refuse = |why| {
            Halt::refuse(format!("cannot merge into {path}: {why}; fix the file, or remove it"))
        };
        let bytes = facts.files().read(path)?.unwrap_or_default();
        let old = self.parse(&bytes).map_err(refuse)?;
        let mut merged = old.clone();
        merged.merge(self.data.clone());
        let text =
            (merged != old).then(|| self.text(&String::from_utf8_lossy(&bytes), &old, &merged));
        let contents =
            text.transpose().map_err(refuse)?.map(|it| TreeFile::of_text(it.into()).into());
        self.file.decide_with(facts, contents.as_ref())
    }

    fn claims(&self) -> Vec<Claim> {
        self.file.claims()
    }

    fn edits(&self) -> Vec<Claim> {
        let edit = |(key, value): (String, &Value)| {
            Claim::new(&self.file.path, format!("the key `{key}`"), value.clone())
        };
        merge::leaves(&self.data).into_iter().map(edit).collect()
    }
}
