//! `cron.*`: users' crontabs.

mod crontab;
mod schedule;
mod table;

use saltern_contract::files::decode;
use saltern_contract::{
    Args, Claim, Context, Decision, Facts, FunctionSpec, Halt, Kind, Module, Observed, Prepared,
    Query, Signature, State, StateSpec,
};
use saltern_model::Value;

use self::crontab::Crontab;
use self::table::{Job, Table};
use crate::common::{check_one_line, check_words, salt_file};

type TableEdit = fn(&mut Table, &Args, &str);

pub fn module() -> Module {
    let present = schedule::declare(job("Keeps a job in a user's crontab."))
        .optional("comment", Kind::Text, "A comment above the job.")
        .flag("commented", false, "Keep the job, but switched off.");
    let absent = schedule::declare(job("Removes a job, whatever its schedule."));
    let variable = for_user("Sets a variable in a user's crontab.").optional(
        "value",
        Kind::Text,
        "Its value.",
    );
    let file = for_user("Replaces a user's whole crontab.")
        .optional("name", Kind::Text, "A `salt://` file.")
        .optional("template", Kind::one_of(&["jinja"]), "Render it first.")
        .optional("defaults", Kind::Map, "Variables for the template.")
        .optional("context", Kind::Map, "Variables that override `defaults`.")
        .unsupported(&["source_hash", "source_hash_name", "replace", "backup"]);
    let raw =
        Signature::new("A user's crontab, as text.").required("user", Kind::Text, "The user.");
    Module::built_in("cron", "Users' crontabs, in the same layout as Salt's.")
        .state("present", edit(present, set_job))
        .state(
            "absent",
            edit(absent, |table, args, _| {
                table.remove_job(identifier(args).as_deref(), args.name().trim())
            }),
        )
        .state(
            "env_present",
            edit(variable, |table, args, _| {
                table.set_variable(args.name(), args.required_text("value").trim())
            }),
        )
        .state(
            "env_absent",
            edit(for_user("Removes a variable from a user's crontab."), |table, args, _| {
                table.remove_variable(args.name())
            }),
        )
        .state("file", StateSpec::new(file, whole_file))
        .function(
            "raw_cron",
            FunctionSpec::lookup(raw, |args, facts| Ok(crontab(args).read(facts)?.into())),
        )
}

fn for_user(about: &str) -> Signature {
    Signature::new(about).default("user", Kind::Text, "root", "Whose crontab it is.")
}

fn job(about: &str) -> Signature {
    for_user(about).optional("name", Kind::Command, "The command. The id, by default.").optional(
        "identifier",
        Kind::Any,
        "Identifies the job, so that its command can change. By default, the command.",
    )
}

fn crontab(args: &Args) -> Crontab {
    Crontab(args.required_text("user").into())
}

fn identifier(args: &Args) -> Option<String> {
    match args.get("identifier") {
        None | Some(Value::Bool(false)) => Some(args.name().trim().into()),
        Some(given) => given.scalar_text().filter(|text| !text.is_empty()),
    }
}

fn set_job(table: &mut Table, args: &Args, host: &str) {
    let (identifier, command) = (identifier(args), args.name().trim());
    let old = table.job(identifier.as_deref(), command);
    let comment = args.text("comment").map(|text| text.trim().to_owned());
    let job = Job {
        schedule: schedule::fields(
            args,
            old.map(|old| &old.schedule[..]),
            &format!("{host} {command}"),
        ),
        command: command.into(),
        identifier,
        comment: comment.or_else(|| old?.comment.clone()).filter(|text| !text.is_empty()),
        disabled: args.flag("commented"),
    };
    table.set_job(job);
}

fn edit(signature: Signature, change: TableEdit) -> StateSpec {
    StateSpec::new(signature, move |args, context| {
        check_words(args, &["user"])?;
        check_one_line(args, &["name", "identifier", "value"])?;
        schedule::check(args)?;
        Ok(Box::new(Edited { args: args.clone(), host: context.host_id.into(), change }))
    })
}

struct Edited {
    args: Args,
    host: String,
    change: TableEdit,
}

impl State for Edited {
    fn needs(&self) -> Vec<Query> {
        vec![Query::host(crontab(&self.args))]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut table = Table::parse(&crontab(&self.args).read(facts)?);
        let before = table.render();
        (self.change)(&mut table, &self.args, &self.host);
        let new = table.render();
        if new == before {
            return Ok(Decision::done("the crontab is up to date"));
        }
        let mut again = Table::parse(&new);
        (self.change)(&mut again, &self.args, &self.host);
        if again.render() != new {
            return Err(Halt::refuse(
                "the line would not be read back as written, so each run would add it again",
            ));
        }
        crontab(&self.args).replace(facts, new)
    }

    /// What it would make of an empty table stands for its value.
    fn edits(&self) -> Vec<Claim> {
        let mut table = Table::parse("");
        (self.change)(&mut table, &self.args, &self.host);
        let part = self.args.text_if_declared("identifier").unwrap_or(self.args.name());
        let user = self.args.required_text("user");
        vec![Claim::new(format!("the crontab of {user}"), format!("`{part}`"), table.render())]
    }
}

fn whole_file(args: &Args, context: &Context) -> Prepared {
    let text = format!("{}\n", decode(&salt_file(args, "name", args.name(), context)?).trim_end());
    Ok(Box::new(Whole { crontab: crontab(args), text }))
}

struct Whole {
    crontab: Crontab,
    text: String,
}

impl State for Whole {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        match self.crontab.read(facts)? == self.text {
            true => Ok(Decision::done("the crontab is up to date")),
            false => self.crontab.clone().replace(facts, self.text.clone()),
        }
    }
}
