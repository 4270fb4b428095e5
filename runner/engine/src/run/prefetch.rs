//! Fetching many states' facts in one round trip.

use saltern_contract::{Facts, Failure, Query, Reader};

use crate::prepare::{Step, Work};

const FIRST_REACH: usize = 256;
const LEAST_REACH: usize = 8;

/// Any change but a plain file write drops what was fetched. So the reach follows how much of the
/// last batch was used, which keeps the waste in proportion to the work.
#[derive(Default)]
pub(super) struct Prefetch {
    last_start: Option<usize>,
}

impl Prefetch {
    /// Makes sure that the facts of step `index` are known, bringing later steps' along.
    pub(super) async fn reach(
        &mut self,
        steps: &[Step],
        index: usize,
        facts: &mut Facts,
        reader: &Reader,
    ) -> Result<(), Failure> {
        let Some(step) = steps.get(index) else { return Ok(()) };
        if facts.need(needs(step)).is_ok() {
            return Ok(());
        }
        let used = self.last_start.replace(index).map(|start| index.saturating_sub(start));
        let reach = used.map_or(FIRST_REACH, |used| (used * 2).max(LEAST_REACH));
        facts.observe(reader, steps.iter().skip(index).take(reach).flat_map(needs).collect()).await
    }
}

fn needs(step: &Step) -> Vec<Query> {
    let own = match &step.work {
        Some(Work::State(state)) => state.needs(),
        Some(Work::Composite(inner)) => inner.steps.iter().flat_map(needs).collect(),
        None => Vec::new(),
    };
    step.controls.guards.needs().chain(own).filter(Query::can_fetch_ahead).collect()
}
