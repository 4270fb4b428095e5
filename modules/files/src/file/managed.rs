//! `file.managed`

use saltern_contract::{
    Args, Claim, Content, Context, Decision, Facts, Kind, Observed, Prepared, Query, Signature,
    State, StateSpec,
};
use saltern_model::{Code, Diagnostic, Value};

use super::placement::Placement;
use crate::arguments::{self, Mode};
use crate::claims::Claims;
use crate::draft::{CREATE, Draft, UPDATE};
use crate::source::{Origin, Origins, Rendering, TreeFile};

const CONTENTS: [&str; 3] = ["contents", "contents_pillar", "contents_grains"];

pub fn spec() -> StateSpec {
    let keys = || Kind::list_of(Kind::Text);
    let signature = arguments::on_path("A file with given contents, mode and owner.")
        .optional("contents", Kind::Any, "The text, or a list of lines.")
        .optional("contents_pillar", keys(), "The pillar key, or keys, that hold the text.")
        .optional("contents_grains", keys(), "The grain, or grains, that hold the text.")
        .default(
            "contents_delimiter",
            Kind::Text,
            ":",
            "The separator in nested pillar and grain keys.",
        )
        .flag("contents_newline", true, "End the text with a newline.")
        .flag("allow_empty", true, "Accept empty text.")
        .flag("replace", true, "Replace the contents of a file that exists.")
        .flag("follow_symlinks", true, "Write where a link points, rather than replace the link.");
    let signature = Managed::declare(Rendering::declare(Origins::declare(signature), false));
    StateSpec::new(Signature { takes_variables: true, ..signature }, prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let (path, rendering) = (arguments::path(args, "name")?, Rendering::read(args, context)?);
    arguments::at_most_one(args, &[["source"].as_slice(), &CONTENTS].concat())?;
    let mut templates = Vec::new();
    let origins =
        match CONTENTS.into_iter().find(|key| args.get(key).is_some_and(|it| !it.is_null())) {
            _ if args.flag("source") => {
                let origins = Origins::read(args, context)?;
                templates.extend(
                    origins.iter().filter(|_| args.flag("template")).filter_map(Origin::on_host),
                );
                Some(rendering.source(origins, &path)?)
            }
            Some(key) => {
                let text = rendering.text(text(key, args, context)?, args.position(key), &path)?;
                Some(TreeFile::of_text(text).into())
            }
            None if args.variables().is_empty() => None,
            None => return Err(args.variables().iter().map(|it| it.unknown.clone()).collect()),
        };
    let mut managed = Managed { templates, ..Managed::read(args, origins)? };
    managed.placement.is_private = args.flag("contents_pillar");
    Ok(Box::new(managed))
}

/// The text that the argument `key` gives or names, each line ending in a newline.
fn text(key: &str, args: &Args, context: &Context) -> Result<String, Diagnostic> {
    let look_up = |data: &Value, noun: &str, name: &String| {
        data.traverse(name, args.required_text("contents_delimiter")).cloned().ok_or_else(|| {
            let error =
                Diagnostic::error(Code::MissingContents, format!("there is no {noun} `{name}`"));
            error.at(args.position(key)).hint("`saltern show pillar` and `show grains` list them")
        })
    };
    let look_up_all = |data, noun| -> Result<Vec<_>, _> {
        args.texts(key).iter().map(|name| look_up(data, noun, name)).collect()
    };
    let parts: Vec<String> = match key {
        "contents_pillar" => joined(look_up_all(context.pillar, "pillar key")?),
        "contents_grains" => joined(look_up_all(context.grains, "grain")?),
        _ => args.list(key).iter().map(Value::to_string).collect(),
    };
    if let [bytes] = parts.as_slice()
        && saltern_model::is_binary(bytes)
    {
        return Ok(bytes.clone());
    }
    let lines = parts.iter().flat_map(|part| part.lines());
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    if text.is_empty() && !args.flag("allow_empty") {
        let error = args.invalid(key, format!("`{key}` is empty, and `allow_empty` is false"));
        return Err(error.hint("give it text, or allow an empty file"));
    }
    Ok(if args.flag("contents_newline") { text } else { text.trim_end_matches('\n').into() })
}

/// One key may hold a list of lines. The texts of several keys are joined by newlines.
fn joined(values: Vec<Value>) -> Vec<String> {
    let texts: Vec<_> = values.iter().flat_map(Value::items).map(Value::to_string).collect();
    if values.len() > 1 { vec![texts.join("\n")] } else { texts }
}

pub struct Managed {
    pub path: String,
    origins: Option<Origins>,
    pub placement: Placement,
    create: bool,
    /// Those of its sources that are templates on the host.
    templates: Vec<String>,
}

impl Managed {
    pub fn declare(signature: Signature) -> Signature {
        Placement::declare(arguments::makedirs(signature))
            .optional("mode", Kind::Text, "Octal, such as '0644', or `keep` for the source's mode.")
            .flag("create", true, "Create the file if it is missing.")
    }

    pub fn read(args: &Args, origins: Option<Origins>) -> Result<Self, Diagnostic> {
        let (path, placement) = (arguments::path(args, "name")?, Placement::read(args, "mode")?);
        if placement.mode == Mode::OfSource && !args.flag_if_declared("source") {
            return Err(args.invalid("mode", "`mode: keep` needs a `source`").hint("give a mode"));
        }
        Ok(Self { path, origins, placement, create: args.flag("create"), templates: Vec::new() })
    }

    pub fn decide_with(&self, facts: &Facts, origins: Option<&Origins>) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        for template in &self.templates {
            if draft.files.resolve(template)? == draft.files.resolve(&self.path)? {
                return Err(saltern_contract::Halt::refuse(format!(
                    "{template} is the template, and would be lost; give `name` another path"
                )));
            }
        }
        let exists = draft.files.target(&self.path)?.is_some();
        if !exists && !self.create {
            return Ok(Decision::done("the file is missing, and `create` is false"));
        }
        self.placement.draft(&mut draft, &self.path, origins)?;
        Ok(draft.decide(if exists { UPDATE } else { CREATE }, "the file"))
    }
}

impl State for Managed {
    fn contents(&self) -> Vec<Content> {
        self.origins.iter().flat_map(|origins| origins.contents("", &self.placement.mode)).collect()
    }

    fn needs(&self) -> Vec<Query> {
        let own = self.placement.needs(&self.path, self.origins.as_ref());
        [own, self.placement.owner.needs()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        self.decide_with(facts, self.origins.as_ref())
    }

    fn claims(&self) -> Vec<Claim> {
        let Placement { owner, mode, replace, .. } = &self.placement;
        let contents = match self.origins.iter().flat_map(Origins::iter).next() {
            Some(Origin::Tree(file)) if *replace => Some(format!("sha256 {:.12}", file.sha256)),
            _ => None,
        };
        Claims::on(&self.path)
            .with("existence", self.create.then_some("present"))
            .with("type", self.create.then_some("a file"))
            .with("contents", contents)
            .attributes(owner, if let Mode::Given(mode) = mode { *mode } else { None })
            .into_vec()
    }
}
