//! From a position back to the line that its author wrote.

use std::path::{Path, PathBuf};

use saltern_model::{CompiledState, FileTree, Position, Value};

use super::{Project, read_if_present, settings};

impl Project {
    /// The author's line, for showing beside a message. Only state files are quoted: a pillar
    /// file or a roster that failed to load may hold secrets that are not known yet. So may a
    /// file with the manifest of a Secret.
    pub fn quote(&self, position: &Position) -> Option<String> {
        let file = Path::new(&*position.file);
        let is_private = self.settings.roster.as_deref() == Some(file)
            || self
                .settings
                .all_roots(|it| &it.pillar_root)
                .iter()
                .any(|root| file.starts_with(root))
            || has_secret_manifest(&self.text_at(position)?);
        self.line_at(position).filter(|_| !is_private).map(|line| self.secrets.mask(&line))
    }

    /// `args` of that state, less a Secret's values. It goes by the state's module, so that a
    /// mistyped function shows none either.
    pub fn hide_arguments(&self, state: &CompiledState, mut args: Value) -> Value {
        let versions = self.registry.versions_of(state.module()).iter();
        let specs =
            versions.flat_map(|version| &version.module).flat_map(|module| module.states.values());
        specs.filter_map(|spec| spec.hide_arguments).for_each(|hide| hide(&mut args));
        args
    }

    pub fn line_at(&self, position: &Position) -> Option<String> {
        let text = self.text_at(position)?;
        let line = text.lines().nth(usize::try_from(position.line).ok()?.checked_sub(1)?)?;
        Some(line.trim_start_matches('\u{feff}').into())
    }

    fn text_at(&self, position: &Position) -> Option<String> {
        let read = |roots: &[PathBuf], tree: &dyn FileTree| {
            let path =
                roots.iter().find_map(|root| Path::new(&*position.file).strip_prefix(root).ok())?;
            tree.read(path.to_str()?).ok()
        };
        let bytes = read(&self.settings.states, self.tree.as_ref())
            .or_else(|| read(&self.settings.pillar_root, self.pillar_tree.as_ref()))?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// The line of the deepest of these nested keys that follows `start` closely.
    pub fn keys_below(&self, start: &Position, keys: &[String]) -> Position {
        const REACH: u32 = 300;
        let mut lines = (start.line..start.line.saturating_add(REACH))
            .map(|line| Position { line, ..start.clone() });
        let mut found = start.clone();
        for key in keys {
            let has_key = |at: &Position| {
                self.line_at(at).is_some_and(|line| {
                    line.trim_start_matches([' ', '-']).starts_with(&format!("{key}:"))
                })
            };
            let Some(next) = lines.find(has_key) else { break };
            found = next;
        }
        found
    }

    /// Where saltern.yaml has these nested keys.
    pub fn setting(&self, keys: &[&str]) -> Position {
        let file = self.settings.folder.join(settings::FILE);
        let text = read_if_present(&file).ok().flatten().unwrap_or_default();
        saltern_modules::line_of_key(&text, &file.to_string_lossy(), keys)
    }
}

/// By its words, since the file may be one that could not be parsed.
fn has_secret_manifest(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).any(|pair| pair == ("kind", "Secret"))
}
