//! Fetching many states' facts in one round trip.

use saltern_contract::{Facts, Failure, Query, Reader};

use crate::prepare::{PreparedState, Work};

const FIRST_REACH: usize = 256;
const LEAST_REACH: usize = 8;

/// Any change but a plain file write drops what was fetched. So the reach follows how much of the
/// last batch was used, which keeps the waste in proportion to the work.
#[derive(Default)]
pub(super) struct Prefetch {
    last_start: Option<usize>,
}

impl Prefetch {
    /// Makes sure that the facts of state `index` are known, bringing later states' along.
    pub(super) async fn reach(
        &mut self,
        prepared_states: &[PreparedState],
        index: usize,
        facts: &mut Facts,
        reader: &Reader,
    ) -> Result<(), Failure> {
        let Some(prepared) = prepared_states.get(index) else { return Ok(()) };
        if facts.need(needs(prepared)).is_ok() {
            return Ok(());
        }
        let used = self.last_start.replace(index).map(|start| index.saturating_sub(start));
        let reach = used.map_or(FIRST_REACH, |used| (used * 2).max(LEAST_REACH));
        facts
            .observe(
                reader,
                prepared_states.iter().skip(index).take(reach).flat_map(needs).collect(),
            )
            .await
    }
}

fn needs(prepared: &PreparedState) -> Vec<Query> {
    let own = match &prepared.work {
        Some(Work::State(state)) => state.needs(),
        Some(Work::Composite(inner)) => inner.prepared_states.iter().flat_map(needs).collect(),
        Some(Work::Slots) | None => Vec::new(),
    };
    prepared.controls.guards.needs().chain(own).filter(Query::can_fetch_ahead).collect()
}
