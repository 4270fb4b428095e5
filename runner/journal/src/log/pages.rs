//! The journal in the cluster. A segment is cut into pages, each a ConfigMap, so that its size is
//! not bounded by one and an entry costs the write of one page.

use std::collections::BTreeMap;

use saltern_transport::kube::{ApiError, ClusterReader, ClusterWriter, Resource, Selector};
use serde_json::{Value as Json, json};

use super::Segment;

const PAGE_BYTES: usize = 64 << 10;
const RUN_LABEL: &str = "saltern/run";

/// Each page with the offset of its end. Text that is appended moves no earlier page.
fn pages(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = text.floor_char_boundary(start + PAGE_BYTES);
        let page = text.get(start..end).filter(|page| !page.is_empty())?;
        start = end;
        Some((page, end))
    })
}

/// Writes the pages that hold anything past the first `stored` bytes.
pub(super) async fn write(
    cluster: &ClusterWriter,
    namespace: &str,
    segment: &Segment,
    stored: usize,
) -> Result<(), ApiError> {
    let Segment { run, epoch, text } = segment;
    let due: Vec<_> = pages(text).enumerate().filter(|(_, (_, end))| *end > stored).collect();
    for (number, (page, _)) in due {
        let id = Resource::CONFIG_MAP.object(namespace, &format!("saltern-{run}-{epoch}-{number}"));
        let fill = |object: &mut Json| {
            // A write that timed out may arrive late, and a copy may be older than the page.
            if object["data"]["text"].as_str().is_none_or(|old| old.len() < page.len()) {
                object["metadata"]["labels"][RUN_LABEL] = run.as_str().into();
                object["data"] =
                    json!({"epoch": epoch.to_string(), "page": number.to_string(), "text": page});
            }
            Ok::<_, ApiError>(())
        };
        cluster.create_or_mutate(&id, fill).await?;
    }
    Ok(())
}

async fn list(
    cluster: &ClusterReader,
    namespace: &str,
    labels: String,
) -> Result<Vec<Json>, ApiError> {
    let selector =
        Selector { namespace: Some(namespace.into()), labels: Some(labels), fields: None };
    cluster.list(&Resource::CONFIG_MAP, &selector).await
}

pub(super) async fn read(
    cluster: &ClusterReader,
    namespace: &str,
) -> Result<Vec<Segment>, ApiError> {
    let objects = list(cluster, namespace, RUN_LABEL.into()).await?;
    let mut found: BTreeMap<_, BTreeMap<u64, &str>> = BTreeMap::new();
    for object in &objects {
        let number = |key| object["data"][key].as_str()?.parse::<u64>().ok();
        if let (Some(run), Some(epoch), Some(page), Some(text)) = (
            object["metadata"]["labels"][RUN_LABEL].as_str(),
            number("epoch"),
            number("page"),
            object["data"]["text"].as_str(),
        ) {
            found.entry((run, epoch)).or_default().insert(page, text);
        }
    }
    let join = |((run, epoch), pages): ((&str, u64), BTreeMap<u64, &str>)| {
        let unbroken = pages.into_iter().zip(0..).take_while(|((number, _), due)| number == due);
        Segment { run: run.into(), epoch, text: unbroken.map(|((_, text), _)| text).collect() }
    };
    Ok(found.into_iter().map(join).collect())
}

pub(super) async fn delete(
    cluster: &ClusterWriter,
    namespace: &str,
    run: &str,
) -> Result<(), ApiError> {
    for page in list(cluster.reader(), namespace, format!("{RUN_LABEL}={run}")).await? {
        let name = page["metadata"]["name"].as_str().unwrap_or_default();
        cluster.delete(&Resource::CONFIG_MAP.object(namespace, name), None).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_join_up_again_and_stay_put_as_the_text_grows() {
        let text = "é€".repeat(PAGE_BYTES);
        let cut = |text| pages(text).map(|(page, _)| page).collect::<Vec<_>>();
        assert_eq!(cut(&text).concat(), text);
        assert!(cut(&text).iter().all(|page| page.len() <= PAGE_BYTES));
        assert_eq!(cut(&text[..200_000])[..3], cut(&text)[..3]);
    }
}
