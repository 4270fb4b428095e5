//! `postgres_user.*` and `postgres_database.*`, through the host's psql.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use saltern_contract::{
    Args, Asked, Change, Decision, Facts, Halt, Kind, Module, Observed, Rule, Script, Signature,
};
use saltern_model::{Map, Value};
use saltern_transport::{Request, quote};
use sha2::{Digest, Sha256};

use crate::common::{check_one_line, old_and_new};

/// The argument, the column of `pg_roles`, and the keyword.
const RIGHTS: [(&str, &str, &str); 6] = [
    ("createdb", "rolcreatedb", "CREATEDB"),
    ("createroles", "rolcreaterole", "CREATEROLE"),
    ("superuser", "rolsuper", "SUPERUSER"),
    ("replication", "rolreplication", "REPLICATION"),
    ("inherit", "rolinherit", "INHERIT"),
    ("login", "rolcanlogin", "LOGIN"),
];

/// What only a new database can be given.
const FIXED: [&str; 3] = ["encoding", "lc_collate", "lc_ctype"];

pub fn modules() -> [Module; 2] {
    let rule = |decide| Rule {
        check: |args| check_one_line(args, &["name", "password", "owner"]),
        needs: |_| Vec::new(),
        decide,
    };
    let server = |about| {
        Signature::new(about)
            .optional(
                "user",
                Kind::Text,
                "Run psql as this user of the host. Without `db_host`, `postgres`.",
            )
            .optional("db_host", Kind::Text, "The server, or the folder of its socket.")
            .optional("db_port", Kind::Int, "Its port.")
            .optional("db_user", Kind::Text, "The role to log in as.")
            .optional("db_password", Kind::Text, "Its password.")
            .default("maintenance_db", Kind::Text, "postgres", "The database to connect to.")
    };
    let user = RIGHTS
        .iter()
        .fold(
            server("A role that can log in. What is not given is left alone."),
            |it, (name, _, word)| it.optional(name, Kind::Bool, &format!("As `{word}`.")),
        )
        .optional(
            "password",
            Kind::Text,
            "In plain text, or as the server stores it. Comparing it takes a superuser.",
        )
        .flag("refresh_password", false, "Set it at every run, without comparing.")
        .optional("groups", Kind::list_of(Kind::Text), "Roles to add it to.")
        .unsupported(&["encrypted", "default_password", "valid_until"]);
    let database = FIXED
        .iter()
        .fold(server("A database."), |it, name| {
            it.optional(name, Kind::Text, "For a new one. One that differs is an error.")
        })
        .optional("owner", Kind::Text, "Its owner.")
        .optional("template", Kind::Text, "What a new one is copied from.")
        .unsupported(&["tablespace", "owner_recurse"]);
    [
        Module::built_in("postgres_user", "PostgreSQL's roles.")
            .state("present", rule(user_present).state(user))
            .state(
                "absent",
                rule(|args, facts| absent(args, facts, ("ROLE", "pg_roles WHERE rolname")))
                    .state(server("Drops a role.")),
            ),
        Module::built_in("postgres_database", "PostgreSQL's databases.")
            .state("present", rule(database_present).state(database))
            .state(
                "absent",
                rule(|args, facts| absent(args, facts, ("DATABASE", "pg_database WHERE datname")))
                    .state(server("Drops a database, with its data.")),
            ),
    ]
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Passwords are in no command line.
fn psql(args: &Args, sql: &str) -> Observed<Request> {
    let settings = [
        ("db_host", "PGHOST"),
        ("db_port", "PGPORT"),
        ("db_user", "PGUSER"),
        ("db_password", "PGPASSWORD"),
        ("maintenance_db", "PGDATABASE"),
    ];
    let exports: String = settings
        .iter()
        .filter_map(|(key, name)| {
            Some(format!("export {name}={}\n", quote(&args.get(key)?.to_string())))
        })
        .collect();
    let script = format!(
        "{exports}printf '%s\\n' {} | psql -X -q -t -A -w -v ON_ERROR_STOP=1 -v VERBOSITY=terse",
        quote(sql)
    );
    let user = args.text("user").or(args.get("db_host").is_none().then_some("postgres"));
    crate::cmd::as_user(user, args.position("user"))
        .and_then(|how| how.request(&script))
        .map_err(|error| Halt::refuse(error.message))
}

/// The one row of a query that ends in the state's name. Null if there is none.
fn row(args: &Args, facts: &Facts, query: &str) -> Observed<Value> {
    let sql =
        format!("SELECT row_to_json(found) FROM (SELECT {query} = {}) found", literal(args.name()));
    let question = Asked::new("ask PostgreSQL", psql(args, &sql)?.script);
    let is_secret = query.contains("pg_authid") || args.flag("db_password");
    let text = if is_secret { question.never_saved() } else { question }
        .text(facts)?
        .filter(|it| !it.is_empty());
    serde_json::from_str(text.as_deref().unwrap_or("null"))
        .map_err(|_| Halt::refuse("psql's answer cannot be read"))
}

fn decision(args: &Args, old: &Value, changes: Map, sql: &str) -> Observed<Decision> {
    let change = match (old.is_null(), changes.is_empty()) {
        (false, true) => return Ok(Decision::done("it is as it should be")),
        (false, false) => Change::new("would change it", "changed it"),
        (true, _) => Change::new("would create it", "created it").change("new", args.name()),
    };
    let change = changes.into_iter().fold(change, |change, (key, value)| change.change(key, value));
    Ok(change.action(Script::new("change PostgreSQL", psql(args, sql)?)).into())
}

fn is_stored_as(password: &str, role: &str, stored: &str) -> bool {
    let scram = || {
        let [_, rounds, salt, _, server_key] = stored.split(['$', ':']).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let rounds = rounds.parse().ok().filter(|it| *it <= 1_000_000)?;
        let salted = pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(
            password.as_bytes(),
            &BASE64_STANDARD.decode(salt).ok()?,
            rounds,
        );
        Hmac::<Sha256>::new_from_slice(&salted)
            .ok()?
            .chain_update("Server Key")
            .verify_slice(&BASE64_STANDARD.decode(server_key).ok()?)
            .ok()
    };
    stored == password
        || stored == format!("md5{:x}", md5::Md5::digest(format!("{password}{role}")))
        || scram().is_some()
}

fn user_present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let groups = "ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = pg_roles.oid) AS groups";
    let old = row(args, facts, &format!("*, {groups} FROM pg_roles WHERE rolname"))?;
    let (name, mut changes, mut options) = (identifier(args.name()), Map::default(), String::new());
    for (key, column, word) in RIGHTS {
        if let Some(wanted) = args.get(key).filter(|it| old.get(column) != Some(it)) {
            changes.insert(key.into(), old_and_new(old.get(column).cloned(), wanted.clone()));
            options += &format!(" {}{word}", if wanted.is_truthy() { "" } else { "NO" });
        }
    }
    if let Some(password) = args.text("password") {
        let is_compared = !old.is_null() && !args.flag("refresh_password");
        let stored = if is_compared {
            row(args, facts, "rolpassword FROM pg_authid WHERE rolname")?
        } else {
            Value::Null
        };
        if !stored
            .get("rolpassword")
            .and_then(Value::as_str)
            .is_some_and(|it| is_stored_as(password, args.name(), it))
        {
            changes.insert("password".into(), "(not shown)".into());
            options += &format!(" PASSWORD {}", literal(password));
        }
    }
    let mut sql =
        format!("BEGIN; {} USER {name}{options};", if old.is_null() { "CREATE" } else { "ALTER" });
    let listed = args.texts("groups").join(",");
    let has =
        |group: &str| old.get("groups").is_some_and(|all| all.items().contains(&group.into()));
    let new: Vec<_> =
        listed.split(',').map(str::trim).filter(|it| !it.is_empty() && !has(it)).collect();
    sql.extend(new.iter().map(|group| format!(" GRANT {} TO {name};", identifier(group))));
    changes.extend((!new.is_empty()).then(|| ("groups".into(), Value::list(new))));
    decision(args, &old, changes, &(sql + " COMMIT;"))
}

fn database_present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let columns = "pg_get_userbyid(datdba) AS owner, pg_encoding_to_char(encoding) AS encoding, datcollate AS lc_collate, datctype AS lc_ctype";
    let old = row(args, facts, &format!("{columns} FROM pg_database WHERE datname"))?;
    let (name, now) = (identifier(args.name()), |key| old.get(key).and_then(Value::as_str));
    let owner = args.text("owner").filter(|it| now("owner") != Some(it));
    let changes =
        owner.map(|it| ("owner".into(), old_and_new(now("owner"), it))).into_iter().collect();
    if old.is_null() {
        let named = ["owner", "template"]
            .into_iter()
            .filter_map(|key| Some(format!(" {key} {}", identifier(args.text(key)?))));
        let options: String = named
            .chain(
                FIXED.iter().filter_map(|key| Some(format!(" {key} {}", literal(args.text(key)?)))),
            )
            .collect();
        return decision(args, &old, changes, &format!("CREATE DATABASE {name}{options}"));
    }
    let plain = |text: &str| text.to_lowercase().replace('-', "");
    if let Some(key) = FIXED
        .into_iter()
        .find(|key| args.text(key).is_some_and(|it| now(key).map(plain) != Some(plain(it))))
    {
        let has = now(key).unwrap_or_default();
        return Err(Halt::refuse(format!(
            "its {key} is {has}, which cannot change; dump it and restore it into a new one"
        )));
    }
    decision(
        args,
        &old,
        changes,
        &format!("ALTER DATABASE {name} OWNER TO {}", identifier(owner.unwrap_or_default())),
    )
}

fn absent(args: &Args, facts: &Facts, (kind, catalog): (&str, &str)) -> Observed<Decision> {
    if row(args, facts, &format!("1 AS one FROM {catalog}"))?.is_null() {
        return Ok(Decision::done("there is none"));
    }
    let script =
        Script::new("drop it", psql(args, &format!("DROP {kind} {}", identifier(args.name())))?);
    Ok(Change::new("would drop it", "dropped it")
        .change("removed", args.name())
        .action(script)
        .into())
}
