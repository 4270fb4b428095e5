//! Python's methods of text, lists and dicts.

mod containers;
mod text;

pub use containers::{DICT, LIST, update};
pub use text::{TEXT, call_on_text, join, lines, padded, replace, title};
