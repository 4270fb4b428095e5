//! Mount options by what they mean.

/// Options that the kernel shows when they are set, each with the words that clear it.
const SWITCHES: [(&str, &str); 9] = [
    ("ro", "rw"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noexec", "exec"),
    ("noatime", "atime,relatime"),
    ("nodiratime", "diratime"),
    ("nosymfollow", "symfollow"),
    ("sync", "async"),
    ("lazytime", "nolazytime"),
];

/// The last word on a switch, if there is one. `user` and its kin stand for several.
fn says(options: &[String], (set, clear): (&str, &str)) -> Option<bool> {
    options.iter().rev().find_map(|option| match option.as_str() {
        word if word == set => Some(true),
        word if clear.split(',').any(|it| it == word) => Some(false),
        "strictatime" if set == "noatime" => Some(false),
        "user" | "users" if set == "noexec" => Some(true),
        "user" | "users" | "owner" | "group" if matches!(set, "nosuid" | "nodev") => Some(true),
        _ => None,
    })
}

#[derive(Default)]
pub struct Difference {
    pub needs_remount: bool,
    /// The words that clear what the playbook no longer asks for.
    pub clearing: Vec<&'static str>,
    /// Switches that are set, by whom is not known, each with the word that clears it.
    pub foreign: Vec<(&'static str, &'static str)>,
}

/// File systems show their own options in forms of their own, so only the switches and a size are
/// compared. A switch that is left out is cleared if the `earlier` options had it; with None, all are
/// taken to be ours.
pub fn compare(live: &[String], wanted: &[String], earlier: Option<&[String]>) -> Difference {
    let mut difference = Difference::default();
    for switch @ (set, clear) in SWITCHES {
        match (live.iter().any(|option| option == set), says(wanted, switch)) {
            (true, None) if earlier.is_none_or(|it| says(it, switch) == Some(true)) => {
                difference.clearing.push(clear)
            }
            (true, None) => difference.foreign.push((set, clear)),
            // `relatime` alone would leave `noatime` set.
            (true, Some(false)) => difference.clearing.push(clear),
            (is_set, Some(is_wanted)) => difference.needs_remount |= is_set != is_wanted,
            (false, None) => {}
        }
    }
    let sizes = size(wanted).zip(size(live));
    difference.needs_remount |= !difference.clearing.is_empty()
        || sizes.is_some_and(|(wanted, now)| wanted.abs_diff(now) >= 1 << 16);
    difference
}

/// Those of one list or the other that only a new mount is sure to take up.
pub fn left_for_next_mount<'a>(old: &'a [String], new: &'a [String]) -> Vec<&'a str> {
    let is_compared = |word: &String| {
        let alone = std::slice::from_ref(word);
        SWITCHES.iter().any(|switch| says(alone, *switch).is_some())
            || (size(alone).is_some() && size(new).is_some())
    };
    let is_for_boot = |word: &String| {
        word.starts_with("x-")
            || ["defaults", "auto", "noauto", "nofail", "_netdev"].contains(&word.as_str())
    };
    let differing = old.iter().chain(new).filter(|it| old.contains(it) != new.contains(it));
    differing.filter(|it| !is_compared(it) && !is_for_boot(it)).map(String::as_str).collect()
}

/// In bytes. The kernel rounds it to whole pages.
pub fn size(options: &[String]) -> Option<u64> {
    let text = options.iter().rev().find_map(|option| option.strip_prefix("size="))?.to_lowercase();
    let digits = text.trim_end_matches(['k', 'm', 'g', 't']);
    let power =
        ["", "k", "m", "g", "t"].iter().position(|unit| text.strip_prefix(digits) == Some(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
