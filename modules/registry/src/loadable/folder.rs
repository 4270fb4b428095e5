//! One module's folder: its files, and the lines of its manifest.

use saltern_model::{Code, Diagnostic, FileTree, Position, Value, clean_path};

use super::{Language, MANIFEST, is_name, scripts};
use crate::line_of_key;

pub(super) struct Folder<'a> {
    tree: &'a dyn FileTree,
    path: &'a str,
    language: Language<'a>,
    /// The manifest's text, and its path as shown.
    pub(super) manifest: String,
    pub(super) shown: String,
    /// The manifest with numbers as they were spelled, for defaults such as 0644 and 1.30.
    spelled: Value,
}

impl<'a> Folder<'a> {
    pub(super) fn open(tree: &'a dyn FileTree, path: &'a str, language: Language<'a>) -> Self {
        let file = format!("{path}/{MANIFEST}");
        let manifest = tree.read(&file).map(|bytes| text_of(&bytes)).unwrap_or_default();
        let shown = tree.find(&file).map_or(file, |found| found.shown.to_string());
        let spelled = (language.load_yaml)(&manifest).unwrap_or_default();
        Self { tree, path, language, manifest, shown, spelled }
    }

    /// `motd` for `_modules/motd-1.2`.
    pub(super) fn name_less_version(&self) -> &str {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.split('-').next().unwrap_or(name)
    }

    pub(super) fn on_disk(&self) -> std::path::PathBuf {
        let manifest =
            self.tree.find(&format!("{}/{MANIFEST}", self.path)).ok().and_then(|it| it.on_disk);
        manifest.as_deref().and_then(std::path::Path::parent).map(Into::into).unwrap_or_default()
    }

    pub(super) fn load_yaml(&self) -> fn(&str) -> Result<Value, String> {
        self.language.load_yaml
    }

    pub(super) fn line_of(&self, keys: &[&str]) -> Position {
        line_of_key(&self.manifest, &self.shown, keys)
    }

    pub(super) fn as_spelled(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.spelled, |value, key| value.get(key))
    }

    pub(super) fn fault(&self, keys: &[&str], message: String, hint: &str) -> Diagnostic {
        Diagnostic::error(Code::BrokenModule, message).at(&self.line_of(keys)).hint(hint)
    }

    pub(super) fn check_name(&self, name: &str, keys: &[&str]) -> Result<(), Diagnostic> {
        let hint = "use lower-case letters, digits and `_`, starting with a letter";
        if is_name(name) {
            Ok(())
        } else {
            Err(self.fault(keys, format!("`{name}` cannot be a name"), hint))
        }
    }

    /// The path in the tree of a template that parses, and its text.
    pub(super) fn template(
        &self,
        name: &str,
        keys: &[&str],
    ) -> Result<(String, String), Diagnostic> {
        let (path, text) = self.file(name, keys)?;
        (self.language.parse)(&path)?;
        Ok((path, text))
    }

    /// A script that parses. One word is a file's name, and anything longer is the script itself.
    pub(super) fn script(&self, written: &str, keys: &[&str]) -> Result<String, Diagnostic> {
        let (text, start) = if written.trim().contains(char::is_whitespace) {
            let key = self.line_of(keys);
            let is_block = written.contains('\n');
            (written.to_owned(), Position { line: key.line + u32::from(is_block), ..key })
        } else {
            let (path, text) = self.file(written.trim(), keys)?;
            (text, Position::new(self.tree.find(&path)?.shown, 1))
        };
        scripts::check_syntax(&text, &start)?;
        Ok(text)
    }

    fn file(&self, name: &str, keys: &[&str]) -> Result<(String, String), Diagnostic> {
        let read = || {
            let path = clean_path(&format!("{}/{name}", self.path))?;
            let text = text_of(&self.tree.read(&path)?);
            Ok((path, text))
        };
        let hint = "name a file in the module's folder";
        read()
            .map_err(|error: saltern_model::SourceError| self.fault(keys, error.to_string(), hint))
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
