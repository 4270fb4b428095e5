//! What becomes of each of Salt's options and extension folders. The data is `salt-options.txt`.

use saltern_model::{Code, Diagnostic, Value, glob_matches};

const DATA: &str = include_str!("salt-options.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Works,
    NoBearing,
    Refused,
}

struct Group {
    /// Names or globs. After a `=` come the values, parted by commas, that ask for nothing.
    names: Vec<&'static str>,
    verdict: Verdict,
    note: &'static str,
}

/// A paragraph is a verdict with its note, and then lines of names.
fn groups() -> impl Iterator<Item = Group> {
    DATA.split("\n\n").filter_map(|paragraph| {
        let (head, names) = paragraph.split_once('\n')?;
        let (verdict, note) = match head.split_once(": ")? {
            ("works", note) => (Verdict::Works, note),
            ("no bearing", note) => (Verdict::NoBearing, note),
            ("refused", note) => (Verdict::Refused, note),
            _ => return None,
        };
        Some(Group { names: names.split_whitespace().collect(), verdict, note })
    })
}

/// The first group that has the name counts. None if Salt has no such option.
pub(super) fn judge(name: &str, value: &Value) -> Option<(Verdict, &'static str)> {
    groups().find_map(|Group { names, verdict, note }| {
        let mut entries = names.iter().map(|entry| entry.split_once('=').unwrap_or((entry, "")));
        let (_, usual) = entries.find(|(pattern, _)| glob_matches(pattern, name))?;
        let is_usual = match usual {
            "" => !value.is_truthy(),
            _ => {
                value.is_null()
                    || usual.split(',').any(|it| *it == value.to_string().replace(' ', ""))
            }
        };
        Some((
            if is_usual && verdict == Verdict::Refused { Verdict::NoBearing } else { verdict },
            note,
        ))
    })
}

pub(super) fn refusal(name: &str, message: String, advice: &str) -> Diagnostic {
    Diagnostic::error(Code::UnsupportedSetting, message).hint(format!(
        "{advice}; to go on without it, put `ignore_salt_options: [{name}]` in saltern.yaml"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

    #[test]
    fn every_option_and_folder_that_salt_has_is_judged() {
        let recorded =
            std::fs::read_to_string(format!("{REPOSITORY}/tests/salt-cases/options.txt")).unwrap();
        let names: Vec<_> = recorded.split_whitespace().collect();
        assert!(names.len() > 500);
        let unjudged: Vec<_> =
            names.iter().filter(|name| judge(name, &true.into()).is_none()).collect();
        assert_eq!(unjudged, [&""; 0]);
    }

    #[test]
    fn an_option_at_its_default_asks_for_nothing() {
        let verdict = |name, value: Value| judge(name, &value).unwrap().0;
        assert_eq!(verdict("state_auto_order", true.into()), Verdict::NoBearing);
        assert_eq!(verdict("state_auto_order", false.into()), Verdict::Refused);
        assert_eq!(verdict("renderer", "jinja | yaml".into()), Verdict::NoBearing);
        assert_eq!(verdict("gitfs_remotes", Value::list(["a"])), Verdict::Refused);
        assert_eq!(verdict("gitfs_remotes", Vec::new().into()), Verdict::NoBearing);
    }

    #[test]
    fn the_page_is_current() {
        let mut table = String::from("| Names | In saltern |\n|---|---|\n");
        let mut row = |names: &[&str], verdict: &str, note: &str| {
            let names: Vec<_> =
                names.iter().map(|it| format!("`{}`", it.split('=').next().unwrap())).collect();
            table += &format!(
                "| {} | **{verdict}:** {} |\n",
                names.join(", "),
                note.replace('|', "\\|")
            );
        };
        for Group { names, verdict, note } in groups() {
            row(&names, ["works", "no bearing", "refused"][verdict as usize], note);
        }
        let (works, ignored, refused) = saltern_transport::roster_keys();
        let in_roster = |name| format!("roster:{name}");
        let works: Vec<_> = works.iter().map(in_roster).collect();
        row(
            &works.iter().map(String::as_str).collect::<Vec<_>>(),
            "works",
            "see [hosts](hosts.md)",
        );
        for (verdict, keys) in [("no bearing", ignored), ("refused", refused)] {
            keys.iter().for_each(|(name, note)| row(&[&in_roster(name)], verdict, note));
        }
        let path = format!("{REPOSITORY}/docs/salt-options.md");
        let old = std::fs::read_to_string(&path).unwrap();
        let page = format!("{}{table}", old.split("| Names |").next().unwrap());
        if std::env::var_os("SALTERN_UPDATE").is_some() {
            return std::fs::write(path, page).unwrap();
        }
        assert!(old == page, "run this test with SALTERN_UPDATE=1");
    }
}
