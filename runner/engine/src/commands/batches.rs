//! `--batch`: some hosts at a time, and no more after a failure.

use std::sync::Arc;

use super::BatchSize;
use crate::fleet::{Fleet, HostError};

/// As [`Fleet::each`]. `failed` tells a failure that is no error. A dry run goes on after one.
pub(super) async fn in_batches<I, T, F>(
    fleet: &Arc<Fleet>,
    mut items: Vec<I>,
    size: Option<BatchSize>,
    work: impl Fn(Arc<Fleet>, I) -> F,
    failed: impl Fn(&T) -> bool,
) -> Vec<Result<T, HostError>>
where
    T: Send + 'static,
    F: Future<Output = Result<T, HostError>> + Send + 'static,
{
    let (total, mut results) = (items.len(), Vec::new());
    let size = size.map_or(total, |size| size.of(total));
    while !items.is_empty() {
        let batch: Vec<_> = items.drain(..size.min(items.len())).collect();
        let done = fleet.each(batch, &work).await;
        let stops = !fleet.dry_run() && done.iter().any(|it| it.as_ref().map_or(true, &failed));
        results.extend(done);
        if stops {
            break;
        }
    }
    let left =
        || HostError::Failed("not started, because a host of an earlier batch failed".into());
    results.resize_with(total, || Err(left()));
    results
}
