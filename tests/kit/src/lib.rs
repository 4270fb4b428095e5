//! What the end-to-end tests share: scratch projects, and real servers to run them against.

mod api_server;
mod authority;
mod etcd;
mod fake_cloud;
mod fleet;
mod process;
mod project;
mod running;
mod sample;
mod transcript;

pub use api_server::{ApiServer, Reply};
pub use authority::{Authority, Identity};
pub use etcd::Etcd;
pub use fake_cloud::FakeCloud;
pub use fleet::Fleet;
pub use process::{Daemon, free_port, signal, tool, wait_until};
pub use project::{Project, REPOSITORY, Run};
pub use running::Running;
pub use sample::Sample;
pub use transcript::Transcript;
