use serde_json::{Value as Json, json};

use super::constraints::REQUIRED;
use super::{Prospect, Snapshot};

/// Nodes `a`, `b` and `c` with two cores each, of which `c` is tainted. Each pod is a workload's
/// name, a Node, and more for its spec.
fn cluster(pods: &[(&str, &str, Json)]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for name in ["a", "b", "c"] {
        let taints = json!([{"key": "gpu", "effect": if name == "c" { "NoSchedule" } else { "PreferNoSchedule" }}]);
        snapshot.add_node(&json!({
            "metadata": {"name": name, "labels": {"host": name}},
            "spec": {"taints": taints},
            "status": {"allocatable": {"cpu": "2", "pods": "9"}},
        }));
    }
    let only_a = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "host", "operator": "In", "values": ["a"]}]}]});
    snapshot.add_volume(&json!({
        "spec": {"claimRef": {"namespace": "n", "name": "local"}, "nodeAffinity": {"required": only_a}},
        "status": {"phase": "Bound"},
    }));
    for (number, (workload, node, spec)) in pods.iter().enumerate() {
        let owner = json!({"kind": "ReplicaSet", "name": workload, "controller": true});
        let mut pod = json!({
            "metadata": {"namespace": "n", "name": number.to_string(), "labels": {"app": workload}, "ownerReferences": [owner]},
            "spec": spec,
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        pod["spec"]["nodeName"] = json!(node);
        snapshot.add_pod(&pod);
    }
    snapshot.finish()
}

fn cores(number: u8) -> Json {
    json!({"containers": [{"resources": {"requests": {"cpu": number.to_string()}}}]})
}

fn apart_from(workload: &str) -> Json {
    let term = json!({"topologyKey": "host", "labelSelector": {"matchLabels": {"app": workload}}});
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
}

/// For the first pod, when Node `a` is drained.
fn prospect(pods: &[(&str, &str, Json)]) -> Prospect {
    cluster(pods).forecast(&["a"]).remove(0).1
}

#[track_caller]
fn assert_unschedulable(pods: &[(&str, &str, Json)], reason: &str) {
    let found = prospect(pods);
    assert!(matches!(&found, Prospect::Unschedulable(why) if why.contains(reason)), "{found:?}");
}

#[test]
fn each_hard_rule_can_leave_a_pod_without_a_node() {
    let claim = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "local"}}]});
    assert_eq!(prospect(&[("web", "a", cores(1)), ("db", "b", cores(1))]), Prospect::Fits);
    assert_unschedulable(&[("web", "a", cores(2)), ("db", "b", cores(1))], "1 short of cpu");
    assert_unschedulable(&[("web", "a", json!({"nodeSelector": {"host": "c"}}))], "1 with a taint");
    assert_unschedulable(&[("web", "a", claim)], "its volume's node affinity");
    assert_unschedulable(&[("web", "a", apart_from("db")), ("db", "b", cores(0))], "anti-affinity");
    assert_unschedulable(
        &[("web", "a", cores(0)), ("db", "b", apart_from("web"))],
        "anti-affinity",
    );
    let tolerant = json!({"nodeSelector": {"host": "c"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]});
    assert_eq!(prospect(&[("web", "a", tolerant)]), Prospect::Fits);
}

#[test]
fn what_depends_on_order_priority_or_another_rule_is_not_called_certain() {
    let two = [("web", "a", cores(1)), ("api", "a", cores(1)), ("db", "b", cores(1))];
    assert_eq!(prospect(&two), Prospect::Contended);
    let mut urgent = cores(2);
    urgent["priority"] = json!(9);
    let spread = json!({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]});
    let unbound = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "other"}}]});
    for spec in [urgent, spread, unbound, json!({"schedulerName": "own"})] {
        let found = prospect(&[("web", "a", spec), ("db", "b", cores(1))]);
        assert!(matches!(found, Prospect::Unknown(_)), "{found:?}");
    }
}

#[test]
fn a_batch_leaves_each_workload_a_replica_and_each_pod_a_node() {
    let together = |pods: &[(&str, &str, Json)], nodes| cluster(pods).drainable_together(nodes);
    let anywhere = || json!({"tolerations": [{"operator": "Exists"}]});
    let pair = [("web", "a", anywhere()), ("web", "b", anywhere())];
    assert_eq!(together(&pair, &["a", "b", "c"]), ["a", "c"]);
    assert_eq!(together(&[("web", "a", anywhere())], &["a", "b"]), ["a", "b"]);
    assert_eq!(together(&[("web", "a", cores(1))], &["a", "b"]), ["a"]);
    let both_here =
        cluster(&[("web", "a", cores(0)), ("web", "a", cores(0)), ("db", "a", cores(0))]);
    assert_eq!(Vec::from_iter(both_here.held_only_by("a")), ["ReplicaSet n/web"]);
}
