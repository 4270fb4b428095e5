//! What pods request and Nodes offer.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::json::{fields, items};

/// By name, in thousandths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Resources(pub(super) BTreeMap<String, i128>);

impl Resources {
    pub(super) fn from_json(quantities: &Json) -> Self {
        let read = |(name, it): (&String, &Json)| Some((name.clone(), thousandths(it.as_str()?)?));
        Self(fields(quantities).filter_map(read).filter(|(_, amount)| *amount > 0).collect())
    }

    /// An init container runs alone, but for the sidecars that started before it.
    pub(super) fn requested_by(spec: &Json) -> Self {
        let of = |container: &Json| Self::from_json(&container["resources"]["requests"]);
        let (mut total, mut peak) = (Self::default(), Self::default());
        for container in items(&spec["initContainers"]) {
            let mut meanwhile = total.clone();
            meanwhile.add(&of(container));
            peak.raise_to(&meanwhile);
            if container["restartPolicy"] == "Always" {
                total = meanwhile;
            }
        }
        items(&spec["containers"]).for_each(|container| total.add(&of(container)));
        total.raise_to(&peak);
        total.0.extend(of(spec).0);
        total.add(&Self::from_json(&spec["overhead"]));
        total.0.insert("pods".into(), 1000);
        total
    }

    pub(super) fn get(&self, name: &str) -> i128 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.combine(other, i128::saturating_add);
    }

    fn raise_to(&mut self, other: &Self) {
        self.combine(other, i128::max);
    }

    fn combine(&mut self, other: &Self, with: fn(i128, i128) -> i128) {
        for (name, amount) in &other.0 {
            self.0.insert(name.clone(), with(self.get(name), *amount));
        }
    }
}

/// `100m`, `1.5Gi` or `1e3`. The server has rounded it to thousandths already.
pub(crate) fn thousandths(quantity: &str) -> Option<i128> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = quantity.get(number.len()..)?;
    let rank = |letter: &str| "KMGTPE".find(&letter.to_uppercase()).map(|at| at as i32 + 1);
    let factor = match (unit, unit.strip_suffix('i')) {
        ("", _) => 1e3,
        ("m", _) => 1.0,
        (_, Some(letter)) => 1e3 * 1024_f64.powi(rank(letter)?),
        (letter, None) => 1e3 * 1e3_f64.powi(rank(letter)?),
    };
    Some((number.parse::<f64>().ok()? * factor).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_in_every_notation() {
        let read = ["250m", "2", "1.5", "1k", "1e3", "1Ki", "3M", "x"].map(thousandths);
        let right = [250, 2000, 1500, 1_000_000, 1_000_000, 1_024_000, 3_000_000_000].map(Some);
        assert_eq!((&read[..7], read[7]), (&right[..], None));
    }

    #[test]
    fn a_sidecar_adds_to_the_request_and_an_init_container_sets_a_floor() {
        let cpu = |amount: &str, policy: &str| json!({"resources": {"requests": {"cpu": amount}}, "restartPolicy": policy});
        let requested = |init: Json| {
            let spec = json!({"initContainers": init, "containers": [cpu("1", ""), cpu("1", "")]});
            Resources::requested_by(&spec).get("cpu")
        };
        assert_eq!(requested(json!([cpu("1", "")])), 2000);
        assert_eq!(requested(json!([cpu("1", "Always")])), 3000);
        assert_eq!(requested(json!([cpu("1", "Always"), cpu("3", "")])), 4000);
    }
}
