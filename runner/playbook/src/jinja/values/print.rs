//! Values as Python's `str` and `repr` show them.

use minijinja::Value;
use saltern_model::double_quoted;

use super::convert::export_scalar;
use super::{Method, Python};
use crate::jinja::fault::{Fault, Outcome, Walk};
use crate::jinja::runtime::Module;

pub(super) fn text(value: &Value) -> Outcome<String> {
    Printer::default().text(value)
}

pub fn repr(value: &Value) -> Outcome<String> {
    let mut printer = Printer::default();
    printer.write(value)?;
    Ok(printer.out)
}

/// As `{{ value }}` prints it. Salt quotes a map's text for YAML there if it has line breaks.
pub fn for_output(value: &Value, out: &mut String) -> Outcome<()> {
    if let Some(text) = value.as_str() {
        out.push_str(text);
    } else if let Some(whole) = value.is_integer().then(|| value.as_usize()).flatten() {
        out.push_str(itoa::Buffer::new().format(whole));
    } else {
        out.push_str(&Printer { for_yaml: true, ..Printer::default() }.text(value)?);
    }
    Ok(())
}

#[derive(Default)]
struct Printer {
    out: String,
    for_yaml: bool,
    walk: Walk,
}

impl Printer {
    fn text(mut self, value: &Value) -> Outcome<String> {
        if let Some(scalar) = export_scalar(value) {
            return Ok(scalar.to_string());
        }
        if let Some(module) = value.downcast_object_ref::<Module>() {
            return Ok(module.output.text().into());
        }
        if !value.defined()?.is_missing() {
            self.write(value)?;
        }
        Ok(self.out)
    }

    fn write(&mut self, value: &Value) -> Outcome<()> {
        Self::part(&mut self.out, value, self.for_yaml, &mut self.walk)
    }

    fn part(out: &mut String, value: &Value, for_yaml: bool, walk: &mut Walk) -> Outcome<()> {
        let separator = |index| if index == 0 { "" } else { ", " };
        walk.descend(|walk| {
            walk.copy(value.as_str().unwrap_or_default())?;
            if let Some(list) = value.list() {
                let items = list.snapshot();
                out.push(if list.is_tuple { '(' } else { '[' });
                for (index, item) in items.iter().enumerate() {
                    out.push_str(separator(index));
                    Self::part(out, item, for_yaml, walk)?;
                }
                out.push_str(if list.is_tuple && items.len() == 1 { "," } else { "" });
                out.push(if list.is_tuple { ')' } else { ']' });
            } else if let Some(dict) = value.dict() {
                out.push('{');
                for (index, (key, item)) in dict.pairs().iter().enumerate() {
                    out.push_str(separator(index));
                    Self::part(out, key, for_yaml, walk)?;
                    out.push_str(": ");
                    match item.as_str().filter(|it| for_yaml && it.contains(['\n', '\r', '\t'])) {
                        Some(text) => {
                            walk.copy(text)?;
                            out.push_str(&double_quoted(text, true));
                        }
                        None => Self::part(out, item, for_yaml, walk)?,
                    }
                }
                out.push('}');
            } else {
                out.push_str(&export_scalar(value).ok_or_else(|| unprintable(value))?.repr());
            }
            Ok(())
        })
    }
}

fn unprintable(value: &Value) -> Fault {
    match value.downcast_object_ref::<Method>() {
        Some(Method { name, .. }) => {
            Fault::invalid(format!("`{name}` is a method: call it as `{name}(...)`"))
        }
        None => value.is_not("something to print"),
    }
}
