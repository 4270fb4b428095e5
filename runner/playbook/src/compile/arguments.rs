//! The list under a state function: its arguments, its `names`, and perhaps the function itself.

use saltern_model::{Argument, Code, Diagnostic, OrderedMap, Position, RequisiteKind, Value};

use super::Findings;
use super::reference::{Reference, is_strict};
use crate::library::Source;
use crate::yaml::{Data, Entries, NO_BREAK_SPACE, Node, Scalar};

/// Kept in the form that a compiled state takes over.
#[derive(Clone, Debug, Default)]
pub(super) struct Arguments {
    pub name: Option<Argument>,
    pub others: OrderedMap<String, Argument>,
    /// Of the requisites among `others`, in their order.
    pub references: Vec<(String, Vec<Reference>)>,
}

/// One argument with its key. Only a requisite has references.
#[derive(Clone)]
pub(super) struct Written {
    pub key: String,
    pub argument: Argument,
    pub references: Option<Vec<Reference>>,
}

impl Arguments {
    pub fn get(&self, key: &str) -> Option<&Argument> {
        if key == "name" { self.name.as_ref() } else { self.others.get(key) }
    }

    pub fn references(&self, key: &str) -> Option<&Vec<Reference>> {
        self.references.iter().find(|(own, _)| own == key).map(|(_, references)| references)
    }

    /// In the place of any with that key.
    pub fn set(&mut self, Written { key, argument, references }: Written) {
        if key == "name" {
            self.name = Some(argument);
            return;
        }
        if let Some(references) = references {
            match self.references.iter_mut().find(|(own, _)| *own == key) {
                Some((_, earlier)) => *earlier = references,
                None => self.references.push((key.clone(), references)),
            }
        }
        self.others.insert(key, argument);
    }

    /// Makes the requisite list of that key longer.
    pub fn add(&mut self, new: Written) {
        let references = self.references.iter_mut().find(|(key, _)| *key == new.key);
        match self.others.get_mut(&new.key).zip(references) {
            Some((earlier, (_, references))) => {
                append(&mut earlier.value, new.argument.value.items());
                references.extend(new.references.into_iter().flatten());
            }
            None => self.set(new),
        }
    }

    /// A copy of each.
    pub fn each(&self) -> impl Iterator<Item = Written> {
        let others = self.others.iter().map(|(key, argument)| (key.as_str(), argument));
        self.name.iter().map(|name| ("name", name)).chain(others).map(|(key, argument)| Written {
            key: key.into(),
            argument: argument.clone(),
            references: self.references(key).cloned(),
        })
    }
}

pub(super) fn append(list: &mut Value, more: &[Value]) {
    match list {
        Value::List(items) => items.extend_from_slice(more),
        other => *other = Value::List([other.items(), more].concat()),
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Body {
    pub function: Option<(String, Position)>,
    pub args: Arguments,
    /// Each name, with the arguments that apply to it alone.
    pub names: OrderedMap<Value, (Position, Arguments)>,
}

pub(super) struct BodyReader<'a> {
    pub source: &'a Source,
    pub findings: &'a mut Findings,
}

impl BodyReader<'_> {
    /// `function` is the one that the key above the list names, if it does.
    pub fn body(&mut self, function: Option<(String, Position)>, items: Vec<Node>) -> Body {
        let mut body = Body { function, ..Body::default() };

        for item in items {
            match item.data {
                Data::Scalar(Scalar::Text(word)) => self.function(&mut body, word, item.offset),
                Data::Scalar(Scalar::Null) => {}
                Data::Map(pairs) => self.pairs(&mut body, pairs),
                _ => {
                    let hint = "write it as `- key: value`";
                    self.findings.push(self.source.misshapen(&item, "an argument", "a key", hint));
                }
            }
        }
        body
    }

    fn function(&mut self, body: &mut Body, word: String, offset: usize) {
        let position = self.source.position(offset);
        if body.function.is_none() && !word.trim().contains([' ', ':']) {
            body.function = Some((word, position));
            return;
        }
        let error = Diagnostic::error(Code::BadStructure, format!("`{word}` is not an argument"));
        let hint = if word.contains('\u{a0}') {
            NO_BREAK_SPACE
        } else {
            "write `- key: value`, with a space after the colon; a state has one function"
        };
        self.findings.push(error.at(&position).hint(hint));
    }

    fn pairs(&mut self, body: &mut Body, pairs: Entries) {
        let first = pairs.first().and_then(|(key, _)| key.as_str()).filter(|key| is_strict(key));
        if let Some((requisite, (key, node))) = first.zip(pairs.get(1)) {
            let message = format!("`{key}` is at the same level as `{requisite}`, not under it");
            let error = Diagnostic::error(Code::BadStructure, message);
            let position = self.source.position(node.offset);
            return self.findings.push(error.at(&position).hint("start the line with `- `"));
        }
        for (key, node) in pairs {
            match key.into_text() {
                key if key == "names" => self.names(body, node),
                key => self.argument(&mut body.args, key, node),
            }
        }
    }

    fn argument(&mut self, args: &mut Arguments, key: String, node: Node) {
        let position = self.source.position(node.offset);
        let is_requisite = key != "order" && RequisiteKind::is_compiler_key(&key);
        let references =
            is_requisite.then(|| Reference::list(&key, &node, self.source, self.findings));
        let argument = Argument { value: node.into_value(), position };
        // Salt turns each of these round as it meets it, so a second one replaces nothing.
        if is_requisite && key.ends_with("_in") && key != "listen_in" {
            return args.add(Written { key, argument, references });
        }
        if let Some(earlier) = args.get(&key).filter(|old| old.value != argument.value) {
            let message = format!("this `{key}` replaces the one at {}", earlier.position);
            let warning =
                Diagnostic::warning(Code::RepeatedArgument, message).at(&argument.position);
            self.findings.push(warning.hint("only the last one counts: merge them or remove one"));
        }
        args.set(Written { key, argument, references });
    }

    fn names(&mut self, body: &mut Body, list: Node) {
        for item in self.items(list, "names") {
            let position = self.source.position(item.offset);
            let (name, args) = match item.data {
                Data::Scalar(name) if name != Scalar::Null => (name, Arguments::default()),
                Data::Map(mut entry) if entry.len() == 1 => {
                    let Some((name, list)) = entry.pop() else { continue };
                    let items = self.items(list, &name.to_string());
                    (name, self.body(Some((String::new(), position.clone())), items).args)
                }
                _ => {
                    let hint = "write `- name`, or `- name:` with a list of arguments below it";
                    let what = "an entry of `names`";
                    self.findings.push(self.source.misshapen(&item, what, "one name", hint));
                    continue;
                }
            };
            body.names.entry(name.into()).or_insert((position, args));
        }
    }

    fn items(&mut self, list: Node, key: &str) -> Vec<Node> {
        self.source.items(list, key).unwrap_or_else(|error| {
            self.findings.push(error);
            Vec::new()
        })
    }
}
