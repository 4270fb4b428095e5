//! What stands under one id: a declaration for each state module.

use saltern_model::{Code, Diagnostic, Position, RequisiteKind};

use super::Findings;
use super::arguments::{Body, BodyReader};
use crate::library::Source;
use crate::yaml::{Data, Entries, Node, Scalar};

const FORM: &str = "under the id comes `module.function:`, and under that `- key: value` lines";

#[derive(Debug)]
pub(super) struct Declaration {
    pub id: String,
    pub module: String,
    pub body: Body,
    /// Of the id.
    pub position: Position,
    /// An index into the playbook's files.
    pub file: usize,
    /// Its place in reading order, for when the author gave no `order`.
    pub automatic_order: Option<u32>,
    /// Until requisites are resolved, an excluded state still lends arguments and may be named.
    pub excluded: bool,
}

impl Declaration {
    /// Adds the declarations under one id, in the order in which Salt numbers them.
    pub fn read(
        id: &str,
        node: Node,
        file: usize,
        source: &Source,
        findings: &mut Findings,
        declarations: &mut Vec<Self>,
    ) {
        let (offset, first) = (node.offset, declarations.len());
        for (key, list) in modules(id, node, source, findings) {
            let (mut key, at) = (key.into_text(), source.position(list.offset));
            let Some(items) = argument_list(id, &key, list, source, findings) else { continue };
            let function = key.find('.').map(|dot| {
                let function = key.split_off(dot + 1);
                key.pop();
                function
            });
            let module = key;
            if declarations[first..].iter().any(|earlier| earlier.module == module) {
                let message = format!("`{id}` has two states of the module `{module}`");
                let error = Diagnostic::error(Code::DuplicateModule, message).at(&at);
                findings.push(error.hint("give this one an id of its own, and set its `name`"));
                continue;
            }
            declarations.push(Self {
                id: id.into(),
                module,
                body: BodyReader { source, findings }.body(function.zip(Some(at)), items),
                position: source.position(offset),
                file,
                automatic_order: None,
                excluded: false,
            });
        }
    }
}

fn modules(id: &str, node: Node, source: &Source, findings: &mut Findings) -> Entries {
    match node.data {
        Data::Scalar(Scalar::Text(function))
            if function.contains('.') && !function.contains(' ') =>
        {
            vec![(
                Scalar::Text(function),
                Node { offset: node.offset, data: Data::List(Vec::new()) },
            )]
        }
        Data::Map(mut modules) => {
            modules.retain(|(key, _)| !key.as_str().is_some_and(|key| key.starts_with("__")));
            modules.sort_by_key(|(key, _)| key.as_str().is_some_and(|key| key.contains('.')));
            modules
        }
        _ => {
            findings.push(source.misshapen(&node, &format!("the state `{id}`"), "a map", FORM));
            lose(id, &node, findings);
            Vec::new()
        }
    }
}

fn argument_list(
    id: &str,
    key: &str,
    list: Node,
    source: &Source,
    findings: &mut Findings,
) -> Option<Vec<Node>> {
    let problem = if RequisiteKind::is_compiler_key(key) {
        let message = format!("`{key}` is indented like the function of `{id}`, not under it");
        Diagnostic::error(Code::BadStructure, message).hint(format!("indent it, as `- {key}:`"))
    } else if list.is_null() {
        let message = format!("`{key}:` has a colon but no arguments");
        Diagnostic::error(Code::BadStructure, message).hint(format!("write `{key}: []`"))
    } else if let Data::List(items) = list.data {
        return Some(items);
    } else {
        source.misshapen(&list, &format!("what follows `{key}:`"), "a list of arguments", FORM)
    };
    findings.push(problem.at(&source.position(list.offset)));
    lose(id, &list, findings);
    None
}

/// Notes the id and whatever may have been a name, so that no requisite is blamed for them.
pub(super) fn lose(id: &str, node: &Node, findings: &mut Findings) {
    findings.lost_names.insert(id.into());
    match &node.data {
        Data::Scalar(_) => findings.lost_names.extend(node.text()),
        Data::List(items) => items.iter().for_each(|item| lose(id, item, findings)),
        Data::Map(map) => map.iter().for_each(|(_, item)| lose(id, item, findings)),
    }
}
