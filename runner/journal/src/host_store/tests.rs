//! `records.sh` under this machine's own shell, in a scratch folder.

use saltern_engine::{Environment, Project, Route};
use tempfile::TempDir;

use super::*;
use crate::StepRecord;

struct Store(TempDir);

impl Store {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn runner(&self, run: &str, epoch: u64, token: &str) -> Records {
        let project =
            Project::open(self.0.path(), saltern_engine::Settings::default(), |_| Vec::new())
                .unwrap();
        let fleet = Fleet::offline(Arc::new(project), Environment::default(), Vec::new());
        let link = fleet.new_host("web1", Route::Local).link.clone();
        let variables = format!("home={}\n", quote(self.0.path().to_str().unwrap()));
        Records { link, variables, fencing: None }.fenced_by(&Arc::new(FencingToken {
            run: run.into(),
            epoch,
            token: token.into(),
            lock: "{}".into(),
            finished_runs: Vec::new(),
            taken_over: CancellationToken::new(),
            stop: CancellationToken::new(),
        }))
    }
}

#[tokio::test]
async fn a_runner_that_was_taken_over_writes_nothing_and_stops() {
    let store = Store::new();
    let (old, new) = (store.runner("run", 1, "old"), store.runner("run", 2, "new"));
    old.claim().await.unwrap();
    new.claim().await.unwrap();
    let refused = old.write("write", r#": >"$home/late""#, Input::None).await.unwrap_err();
    assert_eq!(refused.message, TAKEN_OVER);
    assert!(!store.0.path().join("late").exists());
    assert!(old.fencing.as_ref().unwrap().stop.is_cancelled());

    new.release(true).await.unwrap();
    assert_eq!(old.claim().await.unwrap_err().message, TAKEN_OVER);
}

#[tokio::test]
async fn an_epoch_has_one_holder_and_an_unfinished_run_keeps_others_away() {
    let store = Store::new();
    let first = store.runner("first", 1, "a");
    first.claim().await.unwrap();
    assert!(store.runner("first", 1, "b").claim().await.is_err());
    first.release(false).await.unwrap();
    let other = store.runner("second", 3, "c");
    assert!(other.claim().await.unwrap_err().message.contains("another run holds"));

    let resumed = store.runner("first", 2, "d");
    resumed.claim().await.unwrap();
    resumed.release(true).await.unwrap();
    other.claim().await.unwrap();
}

#[tokio::test]
async fn a_steps_record_reaches_the_next_runner_less_a_torn_line() {
    let store = Store::new();
    let open = async |epoch, step| {
        StepRecord::open(store.runner("run", epoch, "token"), step, "web1", |_| ()).await.unwrap()
    };
    open(1, "web").await.finish(true).await.unwrap();
    let tear = r#"for file in "$home"/runs/run/*/record; do printf '{"sta' >>"$file"; done"#;
    store.runner("run", 1, "token").write("tear", tear, Input::None).await.unwrap();
    assert_eq!(open(2, "web").await.finished(), Some(true));
    assert_eq!(open(2, "db").await.finished(), None);
}
