//! `ssh_auth.*`: the keys with which a user may log in.

use saltern_contract::{
    Args, Claim, Context, Decision, Facts, Halt, Kind, Module, Observed, Signature, State,
    StateSpec,
};
use saltern_model::Diagnostic;

use super::key_file::KeyFile;
use super::options;
use super::public_key::PublicKey;
use crate::accounts::{existing_user, user_named};
use crate::common::{check_one_line, salt_file, set_line, without_lines};

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Present,
    Absent,
    Only,
}

pub fn module() -> Module {
    let manage = signature("Lets a user log in with these keys and no others.").required(
        "ssh_keys",
        Kind::list_of(Kind::Text),
        "The keys, each as its base 64 alone or a whole line.",
    );
    Module::built_in("ssh_auth", "The keys with which a user may log in.")
        .state("present", spec(signature("Lets a user log in with a key."), Goal::Present))
        .state(
            "absent",
            spec(signature("Takes a key away, whatever its options and comment."), Goal::Absent),
        )
        .state("manage", spec(manage, Goal::Only))
}

fn signature(about: &str) -> Signature {
    Signature::new(about)
        .optional("name", Kind::Text, "The key: its base 64 alone, or a whole line.")
        .required("user", Kind::Text, "Whose key it is.")
        .optional("source", Kind::Text, "A `salt://` file of keys, in place of `name`.")
        .optional("enc", Kind::Text, "Not needed: a key names its own type.")
        .optional("comment", Kind::Text, "The comment, unless the line has one.")
        .optional(
            "options",
            Kind::list_of(Kind::Text),
            "sshd's options for the key, unless the line has some.",
        )
        .default(
            "config",
            Kind::Text,
            ".ssh/authorized_keys",
            "The file, from the home folder; `%h` and `%u` work.",
        )
        .optional("fingerprint_hash_type", Kind::Text, "Not needed: keys are compared whole.")
}

fn spec(signature: Signature, goal: Goal) -> StateSpec {
    StateSpec::new(signature, move |args, context| {
        check_one_line(args, &["comment", "options", "ssh_keys"])?;
        let lines = written_lines(args, context, goal)?;
        Ok(Box::new(Keys { args: args.clone(), goal, lines }))
    })
}

fn written_lines(args: &Args, context: &Context, goal: Goal) -> Result<Vec<String>, Diagnostic> {
    let mut text = args.texts_if_declared("ssh_keys").join("\n");
    match args.text("source").filter(|source| !source.is_empty()) {
        None if goal == Goal::Only => {}
        None => text = args.name().into(),
        Some(source) => {
            let bytes = salt_file(args, "source", source, context)?;
            text = format!("{text}\n{}", String::from_utf8_lossy(&bytes));
        }
    }
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(lines.map(String::from).collect())
}

struct Keys {
    args: Args,
    goal: Goal,
    lines: Vec<String>,
}

impl State for Keys {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let name = self.args.required_text("user");
        if self.goal == Goal::Absent && user_named(facts, name)?.is_none() {
            return Ok(Decision::done("there is no such user"));
        }
        let (user, keys) = (existing_user(facts, name)?, self.keys()?);
        let file = KeyFile::of_user(facts, &user, self.args.required_text("config"))?;
        let is_ours = |line: &str| {
            PublicKey::parse(line).map(|old| keys.iter().any(|key| key.data == old.data))
        };
        if self.goal == Goal::Absent {
            let lines = without_lines(&file.lines, |line| is_ours(line) == Some(true));
            return file.decide(
                &lines,
                "already absent",
                ["would remove the key", "removed the key"],
            );
        }
        if user.home.starts_with('/')
            && self.is_at_home()
            && facts.files().target(&user.home)?.is_none()
        {
            return Err(Halt::refuse(format!(
                "{}, the home of {name}, does not exist; make it first",
                user.home
            )));
        }
        let mut lines = without_lines(&file.lines, |line| {
            self.goal == Goal::Only && is_ours(line) == Some(false)
        });
        for key in &keys {
            let is_same_key =
                |line: &str| PublicKey::parse(line).is_some_and(|old| old.data == key.data);
            // One state may give a key several lines, as for an authority with several principals.
            let is_sibling = |line: &str| {
                PublicKey::parse(line).is_some_and(|old| old != *key && keys.contains(&old))
            };
            // To the byte as Salt writes it.
            let line = format!("{key}{}", if key.comment.is_empty() { " " } else { "" });
            lines = set_line(
                &lines,
                &line,
                |it| is_same_key(it) && !is_sibling(it),
                |line| PublicKey::parse(line).as_ref() == Some(key),
            );
        }
        let cut = keys.iter().filter(|key| !key.is_whole()).map(|key| {
            format!("the key that ends in {} is truncated, and sshd will ignore it", key.tail())
        });
        Ok(file
            .decide(&lines, "already present", ["would set the keys", "set the keys"])?
            .warnings(cut))
    }

    fn edits(&self) -> Vec<Claim> {
        let [user, config] = ["user", "config"].map(|key| self.args.required_text(key));
        let edit = |key: PublicKey| {
            let value = (self.goal != Goal::Absent).then(|| key.to_string());
            Claim::new(
                format!("{config} of {user}"),
                format!("the key that ends in {}", key.tail()),
                value,
            )
        };
        self.keys().unwrap_or_default().into_iter().map(edit).collect()
    }
}

impl Keys {
    fn is_at_home(&self) -> bool {
        !self.args.required_text("config").starts_with('/')
    }

    fn keys(&self) -> Observed<Vec<PublicKey>> {
        let read = |line: &String| {
            let start: String = line.chars().take(40).collect();
            let invalid = || {
                Halt::refuse(format!(
                    "`{start}` is not a public key; copy the line from its .pub file"
                ))
            };
            let mut key = PublicKey::parse(line).ok_or_else(invalid)?;
            let given = if key.prefix.is_empty() {
                self.args.texts("options")
            } else {
                vec![key.prefix.clone()]
            };
            if self.goal != Goal::Absent {
                key.prefix = options::spell(&given).map_err(|why| {
                    Halt::refuse(format!(
                        "{why}, and would ignore the key; see AUTHORIZED_KEYS in `man sshd`"
                    ))
                })?;
            }
            if key.comment.is_empty() {
                key.comment = self.args.required_text("comment").trim().into();
            }
            Ok(key)
        };
        self.lines.iter().map(read).collect()
    }
}
