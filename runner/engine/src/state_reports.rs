//! The results of one host's states. Those of a large fleet are kept compressed: a million of them,
//! each with its diff, would take gigabytes.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use saltern_model::{Map, Position, Value};
use serde::{Deserialize, Serialize, Serializer};

use crate::fleet::LARGE_FLEET;
use crate::report::StateReport;

#[derive(Clone, Debug, Default)]
pub struct StateReports {
    /// The earlier ones, in parts.
    packed: Vec<Box<[u8]>>,
    rest: Vec<StateReport>,
    has_packed_failure: bool,
}

/// Unlike the JSON report, it has every field.
#[derive(Serialize, Deserialize)]
struct Row([String; 5], Option<bool>, [bool; 3], Option<String>, Value, Position);

impl From<Vec<StateReport>> for StateReports {
    fn from(rest: Vec<StateReport>) -> Self {
        Self { rest, ..Self::default() }
    }
}

impl StateReports {
    pub fn unpacked(&self) -> Cow<'_, [StateReport]> {
        if self.packed.is_empty() {
            return Cow::Borrowed(&self.rest);
        }
        let earlier = self.packed.iter().flat_map(|part| unpack(part));
        earlier.chain(self.rest.iter().cloned()).collect()
    }

    pub fn has_failure(&self) -> bool {
        self.has_packed_failure || self.rest.iter().any(StateReport::failed)
    }

    pub fn extend(&mut self, later: Self) {
        if self.rest.is_empty() {
            self.packed.extend(later.packed);
            self.rest = later.rest;
            self.has_packed_failure |= later.has_packed_failure;
        } else {
            self.rest.extend(later.unpacked().into_owned());
        }
    }

    /// Compresses them if the fleet is large, and if they would come back exactly.
    pub fn pack(&mut self, fleet_size: usize) {
        if fleet_size <= LARGE_FLEET || !self.rest.iter().all(|it| fits_json(&it.changes)) {
            return;
        }
        let rows: Vec<_> = self.rest.iter().cloned().map(Row::from).collect();
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        if let Ok(json) = serde_json::to_vec(&rows)
            && let Ok(bytes) = encoder.write_all(&json).and_then(|()| encoder.finish())
        {
            self.has_packed_failure = self.has_failure();
            self.packed.push(bytes.into());
            self.rest = Vec::new();
        }
    }
}

fn unpack(part: &[u8]) -> impl Iterator<Item = StateReport> {
    let mut json = Vec::new();
    let read = DeflateDecoder::new(part).read_to_end(&mut json).ok();
    let rows: Option<Vec<Row>> = read.and_then(|_| serde_json::from_slice(&json).ok());
    rows.into_iter().flatten().map(StateReport::from)
}

fn fits_json(changes: &Map) -> bool {
    fn fits(value: &Value, depth: usize) -> bool {
        depth < 100
            && match value {
                Value::Int(it) => it.spelling.is_none() && i64::try_from(it.value).is_ok(),
                Value::Float(_) => false,
                Value::List(items) => items.iter().all(|it| fits(it, depth + 1)),
                Value::Map(map) => fits_map(map, depth + 1),
                _ => true,
            }
    }
    fn fits_map(map: &Map, depth: usize) -> bool {
        map.iter().all(|(key, it)| key.as_str().is_some() && fits(it, depth))
    }
    fits_map(changes, 0)
}

impl From<StateReport> for Row {
    fn from(report: StateReport) -> Self {
        let StateReport {
            id,
            sls,
            function,
            name,
            result,
            changed,
            uncertainty,
            comment,
            changes,
            position,
            blocked,
            held_back,
        } = report;
        let (texts, flags) = ([id, sls, function, name, comment], [changed, blocked, held_back]);
        Self(texts, result, flags, uncertainty, changes.into(), position)
    }
}

impl From<Row> for StateReport {
    fn from(Row(texts, result, flags, uncertainty, changes, position): Row) -> Self {
        let ([id, sls, function, name, comment], [changed, blocked, held_back]) = (texts, flags);
        let changes = if let Value::Map(map) = changes { map } else { Map::default() };
        Self {
            id,
            sls,
            function,
            name,
            result,
            changed,
            uncertainty,
            comment,
            changes,
            position,
            blocked,
            held_back,
        }
    }
}

impl Serialize for StateReports {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.unpacked().serialize(serializer)
    }
}
