//! `roll`, `roll adopt`, and the roll's part of `check`.

mod adopt;
mod check;
mod group_view;
mod losses;
mod preview;
mod start;

pub use adopt::{Adoption, adopt};
pub(crate) use check::check_files;
pub use group_view::{GroupStatus, GroupView, ServerView};
pub use losses::LOSSES;
pub use preview::{Preview, preview};
pub use start::roll;
pub(crate) use start::with_rolling;
