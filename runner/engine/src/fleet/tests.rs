use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use saltern_playbook::TargetKind;

use super::*;
use crate::testing::Site;

const PILLAR: [(&str, &str); 2] = [
    ("pillar/top.sls", "base: {'*': [all]}"),
    ("pillar/all.sls", "app: {port: 80, role: {{ grains.id[:-1] }} }"),
];

#[tokio::test(flavor = "multi_thread")]
async fn a_target_chooses_by_name_grain_or_pillar() {
    let site = Site::new(&PILLAR);
    for (target, expected) in
        [("web*", "web1 web2"), ("G@os:Rocky", "db1"), ("I@app:role:web and not *1", "web2")]
    {
        let hosts = site.fleet.select(target, TargetKind::Compound).await.unwrap();
        assert_eq!(Vec::from_iter(hosts.iter().map(|host| &*host.id)).join(" "), expected);
    }
    let error = site.fleet.select("wbe1", TargetKind::Compound).await.err().unwrap();
    assert_eq!(error.code, Code::NoHostMatches);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_view_with_more_pillar_leaves_the_first_as_it_was() {
    let site = Site::new(&PILLAR);
    let app = async |fleet: &Arc<Fleet>| {
        fleet.hosts["db1"].pillar(fleet).await.ok().unwrap().to_json()["app"].to_string()
    };
    assert_eq!(app(&site.fleet).await, r#"{"port":80,"role":"db"}"#);
    let view = site.fleet.with_pillar(&serde_json::json!({"app": {"port": 81}}).into());
    assert_eq!(app(&view).await, r#"{"port":81,"role":"db"}"#);
    assert_eq!(app(&site.fleet).await, r#"{"port":80,"role":"db"}"#);
}

#[tokio::test]
async fn work_on_many_is_bounded_keeps_its_order_and_outlives_a_crash() {
    let site = Site::new(&[("saltern.yaml", "concurrency: 3")]);
    let live = Fleet::new(site.fleet.project.clone(), Environment::default()).await.unwrap();
    assert_eq!(most_at_once(&live).await, 3);
    // Offline, the processors bound it too.
    assert!(most_at_once(&site.fleet).await <= 3);
}

async fn most_at_once(fleet: &Arc<Fleet>) -> usize {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let results = fleet.each(0..10, |_, item| {
        let (running, most) = (running.clone(), most.clone());
        async move {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            for _ in item..10 {
                tokio::task::yield_now().await;
            }
            running.fetch_sub(1, SeqCst);
            assert_ne!(item, 4);
            Ok(item)
        }
    });
    let results: Vec<_> = results.await.into_iter().map(|result| result.unwrap_or(-1)).collect();
    assert_eq!(results, [0, 1, 2, 3, -1, 5, 6, 7, 8, 9]);
    most.load(SeqCst)
}
