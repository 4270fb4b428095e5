//! Reading a `*.test.yaml` file.

use std::path::Path;
use std::sync::Arc;

use saltern_engine::{ReleaseSelector, parse_call, read_data_if_present, read_if_present};
use saltern_model::{Call, Code, Diagnostic, Position, Value};
use saltern_orchestrator::OptionValues;
use saltern_upgrade::Upgrade;

use crate::expect::Expect;
use crate::given::Setting;
use saltern_engine::given::{Fields, Node, each, optional};

const ACTIONS: &[&str] = &["apply", "orchestrate", "upgrade", "call"];

pub(crate) struct Test {
    /// In a file that has several.
    pub(crate) name: Option<String>,
    pub(crate) position: Position,
    /// The file's, and then its own.
    pub(crate) settings: Vec<Arc<Setting>>,
    pub(crate) runs: Vec<Run>,
}

pub(crate) struct Run {
    /// "apply web"
    pub(crate) title: String,
    pub(crate) position: Position,
    pub(crate) action: Action,
    pub(crate) setting: Setting,
    pub(crate) target: Option<String>,
    /// A state's id, or a stage.
    pub(crate) stop_after: Option<String>,
    pub(crate) only: Vec<String>,
    /// The same run again must change nothing.
    pub(crate) is_idempotent: bool,
    pub(crate) expect: Expect,
}

pub(crate) enum Action {
    /// With none, the top file's.
    Apply(Vec<String>),
    Orchestrate(Vec<String>),
    Upgrade(Box<Upgrade>),
    Call(Call),
}

pub(crate) fn read(file: &Path) -> Result<Vec<Test>, Diagnostic> {
    let shown = file.to_string_lossy();
    let (Some(text), Some(value)) = (read_if_present(file)?, read_data_if_present(file)?) else {
        let error = Diagnostic::error(Code::MissingFile, format!("`{shown}` does not exist"));
        return Err(error.hint("give a test file, a folder of them, or nothing for all in tests/"));
    };
    let root = Node::root(&value, &shown, &text);
    let fields = root.fields(&[&["given", "runs", "tests"]])?;
    let setting =
        |fields: &Fields| optional(fields, "given", |it| Setting::read(it, false).map(Arc::new));
    let shared = setting(&fields)?;
    let test = |name: Option<&str>, node: &Node, own: &Fields, settings| {
        let runs = own.get("runs").map(Node::items).unwrap_or_default();
        if runs.is_empty() {
            return Err(node
                .error("this test has no run")
                .hint("add `runs:`, with an item such as `- apply: web`"));
        }
        let runs = runs.iter().map(Run::read).collect::<Result<_, _>>()?;
        Ok(Test { name: name.map(String::from), position: node.position.clone(), settings, runs })
    };
    let named = each(&fields, "tests", |name, node| {
        let own = node.fields(&[&["given", "runs"]])?;
        test(Some(name), node, &own, shared.clone().into_iter().chain(setting(&own)?).collect())
    })?;
    let is_a_test = fields.contains_key("runs") || named.is_empty();
    let own =
        is_a_test.then(|| test(None, &root, &fields, shared.into_iter().collect())).transpose()?;
    Ok(own.into_iter().chain(named.into_values()).collect())
}

impl Run {
    fn read(node: &Node) -> Result<Self, Diagnostic> {
        let fields = node.fields(&[
            ACTIONS,
            &["given", "target", "stop_after", "only", "idempotent", "expect"],
        ])?;
        let actions: Vec<_> =
            fields.iter().filter(|(key, _)| ACTIONS.contains(&key.as_str())).collect();
        let [(kind, what)] = actions[..] else {
            return Err(node
                .error("a run must have exactly one action")
                .hint(format!("give it one of {}", ACTIONS.join(", "))));
        };
        let names = || {
            Ok::<_, Diagnostic>(
                what.texts()?
                    .iter()
                    .flat_map(|it| it.split([',', ' ']))
                    .filter(|it| !it.is_empty())
                    .map(String::from)
                    .collect::<Vec<_>>(),
            )
        };
        let (action, subject, own_keys): (_, _, &[&str]) = match kind.as_str() {
            "apply" => (
                Action::Apply(names()?),
                names()?.join(" "),
                &["target", "stop_after", "idempotent"],
            ),
            "orchestrate" => (
                Action::Orchestrate(names()?),
                names()?.join(" "),
                &["only", "stop_after", "idempotent"],
            ),
            "upgrade" => {
                let upgrade = upgrade(what)?;
                let to = upgrade.selector.to.clone().unwrap_or_default();
                (Action::Upgrade(Box::new(upgrade)), to, &["only", "stop_after", "idempotent"])
            }
            _ => call(what)
                .map(|call| (Action::Call(call.clone()), call.function, &["target"][..]))?,
        };
        let is_foreign = |key: &String| {
            key != kind && ![own_keys, &["given", "expect"]].concat().contains(&key.as_str())
        };
        if let Some((key, node)) = fields.iter().find(|(key, _)| is_foreign(key)) {
            return Err(node
                .error(format!("`{kind}` takes no `{key}`"))
                .hint(format!("it takes {}", own_keys.join(", "))));
        }
        let (expect, stop_after) = (
            Expect::read(node, fields.get("expect"), kind == "call")?,
            optional(&fields, "stop_after", Node::text)?,
        );
        let ends_well = stop_after.is_none()
            && !fields.contains_key("only")
            && kind != "call"
            && expect.ends_well();
        Ok(Self {
            title: format!("{kind} {subject}").trim_end().into(),
            position: node.position.clone(),
            setting: optional(&fields, "given", |it| Setting::read(it, true))?.unwrap_or_default(),
            target: optional(&fields, "target", Node::text)?,
            only: optional(&fields, "only", Node::texts)?.unwrap_or_default(),
            is_idempotent: optional(&fields, "idempotent", Node::flag)?.unwrap_or(ends_well),
            action,
            stop_after,
            expect,
        })
    }
}

/// A version, or what the flags of `upgrade apply` would say.
fn upgrade(node: &Node) -> Result<Upgrade, Diagnostic> {
    let fields = match node.value {
        Value::Map(_) | Value::Null => {
            node.fields(&[&["to", "release", "product", "from", "set"]])?
        }
        _ => [("to".into(), node.clone())].into(),
    };
    let text = |key| optional(&fields, key, Node::text);
    let values = each(&fields, "set", |_, node| Ok(node.texts()?.join(",")))?;
    Ok(Upgrade {
        selector: ReleaseSelector {
            to: text("to")?,
            release: text("release")?.map(Into::into),
            product: text("product")?,
        },
        from: text("from")?,
        options: OptionValues {
            values: values.into_iter().collect(),
            reason: Some("a test".into()),
        },
        ..Upgrade::default()
    })
}

/// A function and its arguments, as `exec` takes them.
fn call(node: &Node) -> Result<Call, Diagnostic> {
    let words = node.texts()?;
    let (function, arguments) =
        words.split_first().ok_or_else(|| node.must_be("a function and its arguments"))?;
    Ok(parse_call(function, arguments))
}
