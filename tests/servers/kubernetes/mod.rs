//! The `kubernetes` module against real API servers. A server is slow to start, so each runs all
//! of the checks.

pub mod cluster;
mod faults;
mod kubectl;
mod nodes;
mod objects;
mod prune;

use cluster::{Cluster, on_each_version};
use saltern_testkit::ApiServer;
use serde_json::json;

on_each_version!(check_all);

fn check_all(version: &str) {
    let mut cluster = Cluster::start(version, &[]);
    add_a_broken_aggregated_api(&cluster);
    cluster.check(&[
        one_playbook_suits_every_server,
        a_kind_that_is_not_served_stops_the_run_before_any_write,
        objects::only_our_own_fields_are_touched,
        objects::secret_values_are_never_shown,
        objects::a_custom_resource_follows_its_definition,
        objects::a_patch_merges_containers_by_name,
        objects::mistakes_are_found_before_any_write,
        objects::a_reader_can_see_a_diff_and_change_nothing,
        prune::only_what_has_left_the_source_is_deleted,
        prune::an_object_is_made_anew_only_when_asked,
        nodes::labels_and_taints_leave_the_others_alone,
        nodes::only_our_own_cordon_is_undone,
        nodes::templates_look_things_up,
    ]);
    nodes::a_wait_lasts_through_an_outage(&mut cluster);
}

#[test]
fn without_server_side_apply() {
    let cluster = Cluster::start(ApiServer::OLDEST, &["--feature-gates=ServerSideApply=false"]);
    cluster.check(&[
        one_playbook_suits_every_server,
        objects::only_our_own_fields_are_touched,
        objects::secret_values_are_never_shown,
        objects::a_custom_resource_follows_its_definition,
    ]);
    assert!(cluster.get("/api/v1/namespaces/shop")["metadata"]["managedFields"].is_null());
}

fn add_a_broken_aggregated_api(cluster: &Cluster) {
    let spec = json!({
        "group": "metrics.example.test", "version": "v1", "insecureSkipTLSVerify": true,
        "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "missing"},
    });
    let service = json!({"metadata": {"name": "v1.metrics.example.test"}, "spec": spec});
    cluster.create("/apis/apiregistration.k8s.io/v1/apiservices", service);
}

fn one_playbook_suits_every_server(cluster: &Cluster) {
    let ids = ["shop", "web-budget", "nightly-report", "web"];
    let (dry_run, _) = cluster.converge(include_str!("portable.sls"), &ids);
    assert!(dry_run.states().iter().all(|state| state["uncertain"] == false), "{}", dry_run.stdout);
    dry_run.says("would create CronJob shop/nightly-report").says("defaultMode: 288");
}

fn a_kind_that_is_not_served_stops_the_run_before_any_write(cluster: &Cluster) {
    let (asked, served) = match cluster.server.get("/apis/batch/v1/cronjobs").status {
        404 => ("batch/v1", "batch/v1beta1"),
        _ => ("batch/v2alpha1", "batch/v1"),
    };
    let sls = format!(
        "fine:\n  kubernetes.object_present:\n    - manifest: {{kind: ConfigMap}}\n\
         job:\n  kubernetes.object_present:\n    - manifest: {{apiVersion: {asked}, kind: CronJob}}\n"
    );
    let run = cluster.writes_nothing(|| cluster.apply(&sls)).exits(2);
    assert_eq!(run.findings(), ["states/main.sls:6 kind-not-served"]);
    run.says(&format!("does not serve CronJob in {asked}; it serves it in {served}"));
    let slip = "a: {kubernetes.object_absent: [{kind: Deploymnet}]}";
    cluster.apply(slip).exits(2).says("did you mean `Deployment`?");
}
