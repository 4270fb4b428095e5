//! One entry for each name, sorted by `order`. This is the sequence before requisites.

use saltern_model::{Argument, Code, CompiledState, Diagnostic, OrderedMap, Value, memory};

use super::Findings;
use super::arguments::Arguments;
use super::declaration::Declaration;
use super::gather::{File, Playbook};
use super::reference::Reference;

/// How far `last` lies beyond every numbered state.
const LAST: f64 = 1_000_000.0;

pub(super) struct Entry {
    pub state: CompiledState,
    /// The text of a name that is of another type.
    odd_name: Option<String>,
    /// The requisite lists, by their keys, until they are resolved.
    pub references: Vec<(String, Vec<Reference>)>,
    /// Its place in the order of declaration.
    pub declared: usize,
    pub file: usize,
    pub excluded: bool,
    automatic_order: Option<u32>,
    /// From 1 within `names`, else 0.
    name_number: u32,
}

pub(super) fn sorted_entries(book: &mut Playbook, findings: &mut Findings) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(book.declarations.len());
    for declaration in std::mem::take(&mut book.declarations) {
        expand(declaration, &book.files, &mut entries, findings);
    }
    // Salt's stand-in for "after all numbered states". It does not always take the largest.
    let numbers = entries.iter().filter(|entry| !entry.excluded).filter_map(|entry| {
        entry.written_order().map_or(entry.automatic_order.map(i128::from), Value::as_int)
    });
    let cap =
        numbers.fold(1, |cap, order| if order >= cap { order.saturating_add(100) } else { cap });
    let ranks: Vec<_> = entries.iter().map(|entry| entry.rank(cap as f64, findings)).collect();
    if ranks.is_sorted_by(|one, next| one < next) {
        return entries;
    }
    let mut keyed: Vec<_> = ranks.into_iter().zip(entries.into_iter().map(Box::new)).collect();
    keyed.sort_by(|(one, first), (other, second)| {
        one.total_cmp(other).then_with(|| first.tie_break().cmp(second.tie_break()))
    });
    keyed.into_iter().map(|(_, entry)| *entry).collect()
}

fn expand(
    mut declaration: Declaration,
    files: &[File],
    entries: &mut Vec<Entry>,
    findings: &mut Findings,
) {
    let name = take_name(&mut declaration, findings);
    let Declaration { id, module, body, position, file, automatic_order, excluded } = declaration;
    let Some((function, function_position)) = body.function else {
        let message = format!("`{id}` names the module `{module}` but no function");
        let error = Diagnostic::error(Code::BadStructure, message).at(&position);
        findings.push(error.hint(format!("write `{module}.FUNCTION:`")));
        findings.lost_names.extend([id, name.value.to_string()]);
        return;
    };
    let function = [&module, ".", &function].concat();
    let template = CompiledState {
        id,
        sls: files[file].sls.clone(),
        function,
        name,
        args: OrderedMap::default(),
        requisites: Vec::new(),
        position,
        function_position,
    };
    let mut add = |mut state: CompiledState, name_number, args: Arguments| {
        state.args = args.others;
        if let Some(name) = &files[file].environment {
            let argument = Argument { value: name.into(), position: state.position.clone() };
            state.args.entry("saltenv".into()).or_insert(argument);
        }
        state.name = args.name.unwrap_or(state.name);
        entries.push(Entry {
            odd_name: state.name.value.as_str().is_none().then(|| state.name.value.to_string()),
            state,
            references: args.references,
            declared: entries.len(),
            file,
            excluded,
            automatic_order,
            name_number,
        });
    };
    if body.names.is_empty() {
        return add(template, 0, body.args);
    }
    let each: usize = body.args.others.values().map(|it| it.value.weight()).sum();
    // Each state's arguments are copied again when it is prepared.
    if let Err(error) = memory::reserve(each.saturating_mul(2 * body.names.len())) {
        return findings.lose_file(error.at(&template.position));
    }
    for (number, (value, (position, own))) in (1..).zip(body.names) {
        let mut args = body.args.clone();
        own.each().for_each(|written| args.set(written));
        add(CompiledState { name: Argument { value, position }, ..template.clone() }, number, args);
    }
}

/// As in Salt, the id stands in for a `name` that is not text.
fn take_name(declaration: &mut Declaration, findings: &mut Findings) -> Argument {
    let Declaration { id, body, position, .. } = declaration;
    match body.args.name.take() {
        Some(name) if name.value.as_str().is_some() => return name,
        Some(Argument { value, position }) if !value.is_null() => {
            let message = format!("`name` is {}, so the id `{id}` is used instead", value.kind());
            let warning = Diagnostic::warning(Code::NameNotText, message).at(&position);
            findings.push(warning.hint("put the name in quotes; a list goes under `names`"));
        }
        _ => {}
    }
    Argument { value: id.as_str().into(), position: position.clone() }
}

impl Entry {
    /// As requisites see it.
    pub fn name(&self) -> &str {
        self.state.name.value.as_str().or(self.odd_name.as_deref()).unwrap_or_default()
    }

    fn written_order(&self) -> Option<&Value> {
        self.state.args.get("order").map(|order| &order.value)
    }

    fn rank(&self, cap: f64, findings: &mut Findings) -> f64 {
        let base = match (self.state.args.get("order"), self.automatic_order) {
            (None, None) => return cap,
            (None, Some(automatic)) => automatic.into(),
            (Some(Argument { value, position }), _) => match (value.as_float(), value.as_str()) {
                (Some(number), _) => number,
                (_, Some("first")) => 0.0,
                (_, Some("last")) => cap + LAST,
                _ => {
                    let message = format!("`order: {value}` puts this state after the others");
                    let warning = Diagnostic::warning(Code::BadOrder, message).at(position);
                    findings.push(warning.hint("write `first`, `last` or an unquoted number"));
                    cap
                }
            },
        };
        let rank = base + f64::from(self.name_number) / 10_000.0;
        if rank < 0.0 { cap + LAST + rank } else { rank }
    }

    /// Module, name and function, run together.
    fn tie_break(&self) -> impl Iterator<Item = u8> {
        let (module, function) = self.state.function.split_once('.').unwrap_or_default();
        module.bytes().chain(self.name().bytes()).chain(function.bytes())
    }
}
