//! From a dotted SLS name to its file.

use std::collections::BTreeSet;

use saltern_model::{Code, Diagnostic, Map, SourceError, did_you_mean, glob_matches};

use super::Library;

const MAX_INCLUDE_DEPTH: usize = 100;

/// An SLS that exists.
pub(crate) struct Sls {
    pub name: String,
    pub path: String,
}

impl Sls {
    /// Resolves an include: each leading dot climbs one level from this file.
    pub fn absolute(&self, included: &str) -> Result<String, Diagnostic> {
        let rest = included.trim_start_matches('.');
        if rest == included {
            return Ok(included.into());
        }
        let mut parts: Vec<_> = self.path.split('/').collect();
        let Some(kept) = parts.len().checked_sub(included.len() - rest.len()) else {
            let message = format!("`{included}` climbs above the root of the tree");
            return Err(Diagnostic::error(Code::BadInclude, message).hint("use fewer leading dots"));
        };
        parts.truncate(kept);
        parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
        Ok(parts.join("."))
    }

    /// `extra`, and the variables by which a template finds its neighbours.
    pub fn variables(&self, saltenv: &str, extra: &Map) -> Map {
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let own = [
            ("saltenv", saltenv.into()),
            ("sls", self.name.clone()),
            ("slspath", folder.into()),
            ("slsdotpath", folder.replace('/', ".")),
            ("slscolonpath", folder.replace('/', ":")),
            ("sls_path", folder.replace('/', "_")),
            ("tplpath", self.path.clone()),
            ("tplfile", self.path.clone()),
            ("tpldir", if folder.is_empty() { "." } else { folder }.into()),
            ("tpldot", folder.replace('/', ".")),
        ];
        let own = own.into_iter().map(|(key, value)| (key.into(), value.into()));
        extra.clone().into_iter().chain(own).collect()
    }
}

/// A dot in a path would be read as a folder, so no name leads to such a file.
pub fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".sls").filter(|stem| !stem.contains('.'))?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}

pub(crate) fn check_include_depth(depth: usize) -> Result<(), Diagnostic> {
    if depth > MAX_INCLUDE_DEPTH {
        let message = format!("includes are nested more than {MAX_INCLUDE_DEPTH} files deep");
        let hint = "list the files side by side in one `include`";
        return Err(Diagnostic::error(Code::IncludeDepth, message).hint(hint));
    }
    Ok(())
}

impl Library {
    /// Every SLS name in the tree, sorted.
    pub fn sls_names(&self) -> &[String] {
        self.sls_names.get_or_init(|| {
            let names = self.tree.list("").into_iter().filter_map(|path| sls_name(&path));
            names.collect::<BTreeSet<_>>().into_iter().collect()
        })
    }

    /// The names that a glob matches. Anything else stands for itself, found or not.
    pub(crate) fn expand(&self, pattern: &str) -> Vec<String> {
        let known = if pattern.contains(['*', '?', '[']) { self.sls_names() } else { &[] };
        let found: Vec<_> =
            known.iter().filter(|name| glob_matches(pattern, name)).cloned().collect();
        if found.is_empty() { vec![pattern.into()] } else { found }
    }

    pub fn path_of(&self, sls: &str) -> Option<String> {
        Some(self.try_locate(sls).ok()??.path)
    }

    /// The path of what the file at `path` includes by this name.
    pub fn path_of_include(&self, path: &str, included: &str) -> Option<String> {
        self.path_of(&Sls { name: String::new(), path: path.into() }.absolute(included).ok()?)
    }

    pub(crate) fn lacks(&self, name: &str) -> bool {
        matches!(self.try_locate(name), Ok(None))
    }

    pub(crate) fn locate(&self, name: &str) -> Result<Sls, Diagnostic> {
        self.try_locate(name)?.ok_or_else(|| {
            let hint = self.hint_for(name);
            Diagnostic::error(Code::MissingSls, format!("no SLS is named `{name}`")).hint(hint)
        })
    }

    fn hint_for(&self, missing: &str) -> String {
        // A shell completes a file's path, with the root's folder before it.
        let path = missing.strip_suffix(".sls").unwrap_or(missing);
        let mut tails =
            [path].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        if let Some(tail) = tails.find(|tail| !tail.is_empty() && !self.lacks(tail)) {
            let name = tail.trim_end_matches("/init").trim_matches('/').replace('/', ".");
            return format!("give its name and not its path: `{name}`");
        }
        match missing.split_once('=') {
            Some(("test", _)) => "Salt's `test=True` is --dry-run".into(),
            Some(("pillar", _)) => "Salt's `pillar=JSON` is --pillar JSON".into(),
            _ => did_you_mean(missing, self.sls_names()).unwrap_or_else(|| {
                let stem = path.replace('.', "/");
                format!("the tree has neither {stem}.sls nor {stem}/init.sls")
            }),
        }
    }

    fn try_locate(&self, name: &str) -> Result<Option<Sls>, SourceError> {
        // An exact path, for a file that no dotted name leads to.
        if let Some(path) = name.strip_prefix("salt://") {
            return self
                .tree
                .find(path)
                .map(|_| Some(Sls { name: name.into(), path: path.into() }));
        }
        let parts: Vec<_> = name.split(['.', '/']).filter(|part| !part.is_empty()).collect();
        for ending in [".sls", "/init.sls"] {
            let path = parts.join("/") + ending;
            match self.tree.find(&path) {
                Ok(_) => return Ok(Some(Sls { name: name.into(), path })),
                Err(SourceError::Missing(_)) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(None)
    }
}
