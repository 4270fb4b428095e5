//! What a new server needs to join: a bootstrap token, a host key, and a login.

mod host_key;
mod ssh;
mod token;

pub(crate) use host_key::KeyPair;
pub(crate) use ssh::add_host;
pub(crate) use token::{JoinToken, random_text};
