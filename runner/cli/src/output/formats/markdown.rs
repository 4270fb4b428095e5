//! Markdown that fits one pull-request comment. All that the change wrote stands inside code, so
//! that it cannot add a link, a mention or a heading.

use saltern_engine::Finding;

use super::{Entry, ReportLayout, level, relative, told};
use crate::output::text::{count, harmless, some_hosts};

/// GitHub takes 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_LINES_A_STATE: usize = 80;
const MOST_CHARACTERS_A_LINE: usize = 500;

pub(super) fn write(layout: &ReportLayout) -> String {
    let mut page =
        format!("### {}\n\n{}", code(&layout.title), block("text", &layout.summary.join("\n")));
    let sections = layout.sections.iter().flat_map(|section| {
        let heading = format!(
            "#### {}: {}\n\n",
            count(section.hosts.len(), "host"),
            code(&some_hosts(&section.hosts))
        );
        [heading].into_iter().chain(section.entries.iter().map(entry))
    });
    let mut parts = layout.findings.iter().map(finding).chain(sections).peekable();
    while let Some(part) = parts.next_if(|part| page.len() + part.len() <= MOST_BYTES) {
        page += &part;
    }
    match parts.count() {
        0 => page.trim_end().to_owned() + "\n",
        left => {
            page + &format!(
                "**{} did not fit.** Run it with `--format text` to see all.\n",
                count(left, "more item")
            )
        }
    }
}

fn finding(found: &Finding) -> String {
    let place = found
        .diagnostic
        .position
        .as_ref()
        .map(|at| format!(" at {}", code(&format!("{}:{}", relative(at), at.line))));
    format!(
        "**{}** {}{}\n\n{}",
        level(found),
        code(found.diagnostic.code.as_str()),
        place.unwrap_or_default(),
        block("text", &told(found))
    )
}

fn entry(entry: &Entry) -> String {
    format!("**{}** {}\n\n{}", entry.word, code(&entry.title), block("diff", &entry.body()))
}

/// One backtick more than any run of them in `text`.
fn ticks(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = cut(&harmless(text).replace('\n', " "));
    let (ticks, space) = (ticks(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn block(language: &str, text: &str) -> String {
    let text = harmless(text);
    let mut lines: Vec<_> = text.lines().take(MOST_LINES_A_STATE).map(cut).collect();
    match text.lines().count() - lines.len() {
        _ if lines.is_empty() => return String::new(),
        0 => {}
        more => lines.push(format!("… {} not shown", count(more, "more line"))),
    }
    let text = lines.join("\n");
    format!("{0}{language}\n{text}\n{0}\n\n", ticks(&text, 3))
}

fn cut(line: &str) -> String {
    let start: String = line.chars().take(MOST_CHARACTERS_A_LINE).collect();
    if start.len() < line.len() { start + " …" } else { start }
}
