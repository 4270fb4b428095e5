//! What a template names and where it branches, known without rendering it.

use std::collections::BTreeSet;

use saltern_model::Position;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Only names that are written out. A function that the file guards with `in salt` or
    /// `is defined` is left out, and so is an include that may be missing.
    pub mentions: Vec<Mention>,
    pub branches: Vec<Branch>,
    /// Every variable that it reads, its own too.
    pub variables: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub kind: NameKind,
    pub name: String,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NameKind {
    /// `salt['a.b']` or `salt.a.b`.
    Function,
    Filter,
    Test,
    /// A function that needs no `salt`, such as `range`. Outlines do not list these.
    Global,
    /// A path that is imported, included or extended.
    Template,
}

/// A body that is rendered only sometimes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    pub position: Position,
    /// `if`, `elif`, `else` or `for`.
    pub keyword: &'static str,
    /// The branch that holds this one, as an index into [`Outline::branches`].
    pub parent: Option<usize>,
}
