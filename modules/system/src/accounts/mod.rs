//! `user.*`, `group.*` and `shadow.*`: local accounts, through the shadow tools.

mod crypt;
mod database;
mod declare;
mod group;
mod home;
mod lookups;
mod password;
mod removal;
mod user;

pub use database::{Local, User, existing_user, user_named};
pub use declare::modules;
