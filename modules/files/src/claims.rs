//! What a state asks of a path, for finding two states that contradict each other.

use saltern_contract::Claim;

use crate::owner::Owner;

pub struct Claims {
    thing: String,
    claims: Vec<Claim>,
}

impl Claims {
    pub fn on(path: &str) -> Self {
        let is_named = |part: &&str| !matches!(*part, "" | ".");
        let is_clean = !path.ends_with(['/', '.']) && !path.contains("//") && !path.contains("./");
        let thing = if is_clean {
            ["file ", path].concat()
        } else {
            let root = if path.starts_with('/') { "/" } else { "" };
            format!("file {root}{}", Vec::from_iter(path.split('/').filter(is_named)).join("/"))
        };
        Self { thing, claims: Vec::new() }
    }

    pub fn with(mut self, aspect: &str, value: Option<impl Into<String>>) -> Self {
        if let Some(value) = value {
            let (thing, value) = (self.thing.clone(), value.into().into());
            self.claims.push(Claim { thing, aspect: aspect.into(), value });
        }
        self
    }

    pub fn exists(self, exists: bool) -> Self {
        self.with("existence", Some(if exists { "present" } else { "absent" }))
    }

    pub fn attributes(self, owner: &Owner, mode: Option<u32>) -> Self {
        let mut claims = self.with("mode", mode.map(|mode| format!("{mode:04o}")));
        // A name and a number may mean one account, so they are never compared.
        let aspects = [("owner", "owner id", &owner.user), ("group", "group id", &owner.group)];
        for (by_name, by_id, account) in aspects {
            let is_id = account.as_ref().is_some_and(|name| name.parse::<u32>().is_ok());
            claims = claims.with(if is_id { by_id } else { by_name }, account.as_ref());
        }
        claims
    }

    pub fn into_vec(self) -> Vec<Claim> {
        self.claims
    }
}
