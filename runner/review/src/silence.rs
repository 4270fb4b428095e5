//! `# saltern: ignore CODE`, on a finding's line or alone on the line above.

use saltern_engine::Project;
use saltern_model::{Diagnostic, Position};

pub fn is_silenced(project: &Project, finding: &Diagnostic) -> bool {
    let Some(position) = &finding.position else { return false };
    let above = Position { line: position.line.saturating_sub(1), ..position.clone() };
    let above = project
        .line_at(&above)
        .filter(|line| line.trim_start().trim_start_matches('{').starts_with('#'));
    project
        .line_at(position)
        .into_iter()
        .chain(above)
        .any(|line| names(&line, finding.code.as_str()))
}

fn names(line: &str, code: &str) -> bool {
    let comment =
        line.split_once('#').and_then(|(_, comment)| comment.split_once("saltern: ignore"));
    let is_in_code = |character: char| character.is_ascii_alphanumeric() || character == '-';
    comment.is_some_and(|(_, codes)| {
        codes.split(|character| !is_in_code(character)).any(|word| word == code)
    })
}
