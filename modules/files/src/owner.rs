//! The `user` and `group` of a state, and the modes that go with them.

use saltern_contract::files::{Attributes, FileQuery, Files};
use saltern_contract::{Args, Kind, Observed, Parameter, Query, Signature};

#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub user: Option<String>,
    pub group: Option<String>,
}

impl Owner {
    pub fn declare(signature: Signature) -> Signature {
        signature
            .with(Parameter::new("user", Kind::Text, "The owner, by name or id.").alias("owner"))
            .optional("group", Kind::Text, "The group, by name or id.")
    }

    pub fn read(args: &Args) -> Self {
        let name =
            |key| args.text_if_declared(key).filter(|name| !name.is_empty()).map(str::to_owned);
        Self { user: name("user"), group: name("group") }
    }

    pub fn needs(&self) -> Vec<Query> {
        let user = self.user.as_deref().map(FileQuery::user);
        user.into_iter()
            .chain(self.group.as_deref().map(FileQuery::group))
            .map(Query::from)
            .collect()
    }

    /// Refuses a name that the host does not know.
    pub fn with_mode(&self, files: &Files, mode: Option<u32>) -> Observed<Attributes> {
        Ok(Attributes {
            mode,
            uid: self.user.as_deref().map(|user| files.uid(user)).transpose()?,
            gid: self.group.as_deref().map(|group| files.gid(group)).transpose()?,
        })
    }

    /// With the user's own group where none is given, as links and copies have it in Salt.
    pub fn or_own_group(&self, files: &Files) -> Observed<Self> {
        let (Some(user), None) = (&self.user, &self.group) else { return Ok(self.clone()) };
        let group = match files.user(user)?.and_then(|account| account.gid) {
            Some(gid) => Some(files.group(&gid.to_string())?.map_or(gid.to_string(), |it| it.name)),
            None => files.group(user)?.map(|namesake| namesake.name),
        };
        Ok(Self { group, ..self.clone() })
    }
}

/// The mode of folders made for a file: whoever may do anything to the file may enter them.
pub fn folder_mode_for(file_mode: u32) -> u32 {
    let digits = [0o700, 0o070, 0o007].into_iter().filter(|digit| file_mode & digit != 0);
    digits.fold(file_mode & 0o777, |mode, digit| mode | digit & 0o111)
}
