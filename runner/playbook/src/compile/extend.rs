//! `extend` and `use`: the two ways in which one declaration changes another.

use std::cell::OnceCell;
use std::collections::HashMap;

use saltern_model::{Code, Diagnostic, RequisiteKind, did_you_mean};

use super::Findings;
use super::arguments::{Arguments, Body, Written};
use super::declaration::Declaration;
use super::gather::Playbook;
use super::reference::Reference;

/// What `use` leaves with the lender, beside each one's `_in` form.
const NOT_LENT: [&str; 8] =
    ["name", "order", "use", "require", "watch", "prereq", "onfail", "onchanges"];

pub(super) fn apply(book: &mut Playbook, findings: &mut Findings) {
    extend(book, findings);
    for (borrower, written) in loans(book, findings) {
        overlay(&mut book.declarations[borrower].body.args, written);
    }
}

fn extend(book: &mut Playbook, findings: &mut Findings) {
    let extensions = std::mem::take(&mut book.extensions);
    let finder = Finder::new(&book.declarations);
    let targets: Vec<_> = extensions.iter().map(|each| finder.extended(each, findings)).collect();
    // Declarations of a module that the id did not have, by the id's first declaration.
    let mut added = HashMap::<(usize, String), usize>::new();
    for (extension, target) in extensions.into_iter().zip(targets) {
        let Some(target) = target else { continue };
        let Declaration { ref module, file, excluded, .. } = book.declarations[target];
        let target = if *module == extension.module {
            target
        } else {
            *added.entry((target, extension.module.clone())).or_insert_with(|| {
                book.declarations.push(Declaration {
                    id: extension.id,
                    module: extension.module,
                    body: Body::default(),
                    file,
                    excluded,
                    ..extension
                });
                book.declarations.len() - 1
            })
        };
        merge(&mut book.declarations[target].body, extension.body);
    }
}

fn merge(body: &mut Body, extension: Body) {
    if extension.function.is_some() {
        body.function = extension.function;
    }
    if !extension.names.is_empty() || extension.args.name.is_some() {
        body.names = extension.names;
    }
    extension.args.each().for_each(|written| overlay(&mut body.args, written));
}

/// A requisite list grows. Any other argument is replaced, and so is an `_in` list.
fn overlay(args: &mut Arguments, new: Written) {
    match RequisiteKind::KEYS.iter().any(|(requisite, _)| *requisite == new.key) {
        true => args.add(new),
        false => args.set(new),
    }
}

/// Each argument that a declaration borrows. A borrowed one is not lent on.
fn loans(book: &Playbook, findings: &mut Findings) -> Vec<(usize, Written)> {
    let (all, finder) = (&book.declarations, Finder::new(&book.declarations));
    let mut loans = Vec::new();
    for (index, declaration) in all.iter().enumerate() {
        for key in ["use", "use_in"] {
            for reference in declaration.body.args.references(key).into_iter().flatten() {
                let others = finder.used(reference, book);
                if others.is_empty() && !findings.may_be_lost(&reference.pattern) {
                    let what = format!("`{}` has `{key}: {reference}`", declaration.id);
                    let error =
                        finder.nothing(Code::UnknownRequisite, &what, &reference.pattern, findings);
                    findings.push(error.at(&reference.position));
                }
                for other in others {
                    let (borrower, lender) =
                        if key == "use" { (index, other) } else { (other, index) };
                    let lent = all[lender].body.args.each().filter(|Written { key, .. }| {
                        !NOT_LENT.contains(&key.strip_suffix("_in").unwrap_or(key))
                            && all[borrower].body.args.get(key).is_none()
                    });
                    loans.extend(lent.map(|written| (borrower, written)));
                }
            }
        }
    }
    loans
}

type Places<'a> = HashMap<&'a str, Vec<usize>>;

/// Finds declarations by id, or else by name. Most playbooks never ask, so the tables are lazy.
struct Finder<'a> {
    all: &'a [Declaration],
    tables: OnceCell<(Places<'a>, Places<'a>)>,
}

impl<'a> Finder<'a> {
    fn new(all: &'a [Declaration]) -> Self {
        Self { all, tables: OnceCell::new() }
    }

    fn tables(&self) -> &(Places<'a>, Places<'a>) {
        self.tables.get_or_init(|| {
            let (mut by_id, mut by_name) = (Places::new(), Places::new());
            for (index, declaration) in self.all.iter().enumerate() {
                by_id.entry(&declaration.id).or_default().push(index);
                let name = declaration.body.args.get("name");
                if let Some(name) = name.and_then(|name| name.value.as_str()) {
                    by_name.entry(name).or_default().push(index);
                }
            }
            (by_id, by_name)
        })
    }

    fn find(&self, module: Option<&str>, text: &str) -> Vec<usize> {
        let look = |places: &Places| -> Vec<usize> {
            let fits =
                |index: &usize| module.is_none_or(|module| self.all[*index].module == module);
            places.get(text).into_iter().flatten().copied().filter(fits).collect()
        };
        let (by_id, by_name) = self.tables();
        Some(look(by_id)).filter(|found| !found.is_empty()).unwrap_or_else(|| look(by_name))
    }

    /// The declaration to change, or the id's first one if the extension adds a module to it.
    fn extended(&self, extension: &Declaration, findings: &mut Findings) -> Option<usize> {
        let Declaration { id, module, position, .. } = extension;
        if let Some(same_id) = self.tables().0.get(id.as_str()) {
            let same_module = same_id.iter().find(|index| self.all[**index].module == *module);
            return same_module.or(same_id.first()).copied();
        }
        let what = format!("`extend` names `{id}`");
        let error = match self.find(Some(module), id)[..] {
            [only] => return Some(only),
            [] if findings.may_be_lost(id) => return None,
            [] => self.nothing(Code::UnknownExtend, &what, id, findings),
            _ => Diagnostic::error(
                Code::UnknownExtend,
                format!("{what}, which several states share"),
            )
            .hint("extend one of them by its id"),
        };
        findings.push(error.at(position));
        None
    }

    fn used(&self, reference: &Reference, book: &Playbook) -> Vec<usize> {
        if reference.is_sls() {
            let inside = |index: &usize| book.files[self.all[*index].file].sls == reference.pattern;
            return (0..self.all.len()).filter(inside).collect();
        }
        let mut found = self.find(reference.scope.as_deref(), &reference.pattern);
        found.truncate(if reference.scope.is_some() { usize::MAX } else { 1 });
        found
    }

    fn nothing(&self, code: Code, what: &str, id: &str, findings: &Findings) -> Diagnostic {
        let ids = self.all.iter().map(|declaration| &declaration.id);
        let near =
            findings.can_suggest().then(|| did_you_mean(id, ids.filter(|other| *other != id)));
        let hint = near.flatten().unwrap_or_else(|| "include the SLS that declares it".into());
        Diagnostic::error(code, format!("{what}, which no state declares")).hint(hint)
    }
}
