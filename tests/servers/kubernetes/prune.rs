//! The two ways in which `object_present` deletes.

use serde_json::json;

use super::cluster::Cluster;

pub fn only_what_has_left_the_source_is_deleted(cluster: &Cluster) {
    const MAPS: &str = "/api/v1/namespaces/default/configmaps";
    let source = |names: &[&str]| {
        let document = |name| {
            format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n")
        };
        cluster.project.write("states/maps.yaml", names.iter().map(document).collect::<String>());
    };
    let exist = |names: [&str; 3]| {
        names.map(|name| cluster.server.get(&format!("{MAPS}/{name}")).status == 200)
    };
    let sls = |prune| {
        format!("maps: {{kubernetes.object_present: [source: salt://maps.yaml, prune: {prune}]}}")
    };
    source(&["stays", "leaves", "adopted"]);
    cluster.converge(&sls(true), &["maps"]);
    cluster.patch(&format!("{MAPS}/adopted"), json!({"metadata": {"labels": null}}));

    source(&[]);
    assert_ne!(cluster.writes_nothing(|| cluster.apply(&sls(true))).status, Some(0));
    source(&["stays"]);
    cluster.apply(&sls(false)).exits(0);
    assert_eq!(exist(["stays", "leaves", "adopted"]), [true; 3]);
    cluster.converge(&sls(true), &["maps"]).0.says("ConfigMap default/leaves");
    assert_eq!(exist(["stays", "leaves", "adopted"]), [true, false, true]);
}

pub fn an_object_is_made_anew_only_when_asked(cluster: &Cluster) {
    let sls = |class, recreate| {
        format!(
            "tier: {{kubernetes.object_present: [manifest: {{kind: PriorityClass, value: {class}}}, recreate: {recreate}]}}"
        )
    };
    let stored = || cluster.get("/apis/scheduling.k8s.io/v1/priorityclasses/tier")["value"].clone();
    cluster.converge(&sls(1_i64, false), &["tier"]);
    cluster.writes_nothing(|| cluster.apply(&sls(2, false))).exits(1).says("`recreate: true`");
    // No new object could have this value, so the old one must stay.
    cluster.writes_nothing(|| cluster.apply(&sls(2_000_000_000, true))).exits(1);
    cluster.converge(&sls(2, true), &["tier"]);
    assert_eq!(stored(), 2);
}
