//! `include_pat` and `exclude_pat`: globs, or regular expressions after `E@`.

use saltern_contract::Args;
use saltern_model::{Diagnostic, Pattern, PatternFlags, glob_matches};

use crate::arguments;

#[derive(Default)]
pub struct Filter {
    globs: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Filter {
    pub fn read(args: &Args, key: &str) -> Result<Self, Diagnostic> {
        let mut filter = Self::default();
        for text in args.texts(key).into_iter().filter(|text| !text.is_empty()) {
            match text.strip_prefix("E@") {
                Some(regex) => {
                    filter.patterns.push(arguments::pattern(
                        args,
                        key,
                        regex,
                        PatternFlags::default(),
                    )?);
                }
                None => filter.globs.push(text),
            }
        }
        Ok(filter)
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.patterns.is_empty()
    }

    /// `path` is relative to the state's folder.
    pub fn matches(&self, path: &str) -> Result<bool, String> {
        let by_glob = self.globs.iter().any(|glob| glob_matches(glob, path));
        self.patterns.iter().try_fold(by_glob, |found, pattern| Ok(found || pattern.is_in(path)?))
    }
}
