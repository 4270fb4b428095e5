//! `object_present`, `object_updated` and `object_absent`.

use saltern_testkit::wait_until;
use serde_json::json;

use super::cluster::Cluster;

fn present(id: &str, manifest: &str) -> String {
    format!("{id}:\n  kubernetes.object_present:\n    - manifest: {manifest}\n")
}

pub fn only_our_own_fields_are_touched(cluster: &Cluster) {
    let path = "/api/v1/namespaces/default/configmaps/peers";
    let peers = |data| present("peers", &format!("{{kind: ConfigMap, data: {data}}}"));
    cluster.converge(&peers("{minor: 1.30, old: x, text: \"é $(a)\\nb\"}"), &["peers"]);
    assert_eq!(
        cluster.get(path)["data"],
        json!({"minor": "1.30", "old": "x", "text": "é $(a)\nb"})
    );

    cluster.patch(path, json!({"data": {"minor": "edited", "theirs": "kept"}}));
    let (dry_run, apply) = cluster.converge(&peers("{minor: 1.30}"), &["peers"]);
    assert_eq!(dry_run.state("peers")["changes"], apply.state("peers")["changes"]);
    dry_run.says(r#"-  minor: edited\n-  old: x\n"#);
    assert_eq!(cluster.get(path)["data"], json!({"minor": "1.30", "theirs": "kept"}));

    let service = "{kind: Service, spec: {type: NodePort, ports: [{port: 80}]}}";
    cluster.converge(&present("front", service), &["front"]);
    cluster.converge("peers: {kubernetes.object_absent: [{kind: ConfigMap}]}", &["peers"]);
    assert_eq!(cluster.server.get(path).status, 404);
}

pub fn secret_values_are_never_shown(cluster: &Cluster) {
    let path = "/api/v1/namespaces/default/secrets/login";
    let login = |rest: &str| present("login", &format!("{{kind: Secret, {rest}}}"));
    let (first_dry_run, first) =
        cluster.converge(&login("stringData: {key: plantedOld}"), &["login"]);
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "plantedOld"});
    cluster.patch(path, json!({"metadata": {"annotations": copy}}));
    let (dry_run, second) = cluster.converge(&login("stringData: {key: plantedNew}"), &["login"]);
    assert_eq!(cluster.get(path)["data"], json!({"key": "cGxhbnRlZE5ldw=="}));
    let runs = [
        first_dry_run,
        first,
        dry_run,
        second.says("(hidden, changed)"),
        cluster.apply(&login("type: other, stringData: {key: plantedNew}")).exits(1).says("type"),
        cluster.apply(&login("type: {key: plantedNew}")).exits(1),
        cluster.apply(&login("data: {key: planted!}")).exits(2).says("not base64"),
        cluster.run(&["show", "states", "main"]).exits(0).says("(hidden)"),
        cluster.run(&["exec", "kubernetes.get", "Secret", "login"]).exits(0).says("(hidden)"),
    ];
    for output in runs.map(|run| run.output()) {
        assert!(!output.contains("planted") && !output.contains("cGxhbnRl"), "{output}");
    }
    cluster.run(&["exec", "kubernetes.get", "Secret", "login", "reveal=true"]).says("cGxhbnRl");
}

pub fn a_custom_resource_follows_its_definition(cluster: &Cluster) {
    cluster.project.write("states/widgets.yaml", include_str!("widgets.yaml"));
    let widgets = |function: &str, size: u32| {
        format!(
            "all: {{kubernetes.{function}: [source: 'salt://widgets.yaml', context: {{size: {size}}}]}}\n"
        )
    };
    let second = present("second", "{kind: Widget, spec: {size: 5}}");
    let colour = "colour: {kubernetes.object_updated: [kind: Widget, name: second, patch: {spec: {colour: red}}]}";
    cluster.apply(&second).exits(2).says("put its CustomResourceDefinition in an earlier state");
    cluster.converge(
        &format!("{}{second}{colour}", widgets("object_present", 1)),
        &["all", "second", "colour"],
    );
    cluster
        .converge(&widgets("object_present", 2), &["all"])
        .0
        .says("would update Widget workshop/first");
    let spec = |path: &str| {
        cluster.get(&format!("/apis/example.test/v1/namespaces/{path}"))["spec"].take()
    };
    assert_eq!(spec("workshop/widgets/first"), json!({"size": 2}));
    assert_eq!(spec("default/widgets/second"), json!({"size": 5, "colour": "red"}));

    let removal = widgets("object_absent", 2).replace("[source", "[wait: false, source");
    cluster.converge(&removal, &["all"]);
    wait_until("the kind to go", || cluster.server.get("/apis/example.test/v1").status == 404);
    cluster.converge(
        "first: {kubernetes.object_absent: [kind: Widget, apiVersion: example.test/v1]}",
        &[],
    );
    // No controller runs, so the namespace never finishes going.
    let stuck =
        cluster.apply("workshop: {kubernetes.object_absent: [kind: Namespace, timeout: 1]}");
    stuck.exits(1).says("held by the finalizers kubernetes");
}

pub fn a_patch_merges_containers_by_name(cluster: &Cluster) {
    let containers =
        json!([{"name": "a", "image": "a:1", "args": ["kept"]}, {"name": "b", "image": "b:1"}]);
    let labels = json!({"app": "api"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    cluster
        .create(deployments, json!({"metadata": {"name": "api", "labels": labels}, "spec": spec}));
    let sls = "api:
      kubernetes.object_updated:
        - kind: Deployment
        - patch:
            metadata: {labels: {app: null}}
            spec: {template: {spec: {containers: [{name: a, image: 'a:2'}]}}}";
    cluster.converge(sls, &["api"]);
    let after = cluster.get(&format!("{deployments}/api"));
    let after_containers = &after["spec"]["template"]["spec"]["containers"];
    assert_eq!(after_containers[0]["image"], "a:2");
    assert_eq!(
        (&after_containers[0]["args"][0], &after_containers[1]["name"]),
        (&json!("kept"), &json!("b"))
    );
    assert!(after["metadata"]["labels"].is_null());
    cluster.apply(&sls.replace("api:", "other:")).exits(1).says("default/other does not exist");

    let taken =
        present("api", "{kind: Deployment, spec: {replicas: 7}}") + "    - force_conflicts: false";
    cluster.writes_nothing(|| cluster.apply(&taken)).exits(1).says(".spec.replicas");
}

pub fn mistakes_are_found_before_any_write(cluster: &Cluster) {
    let twice = present("a", "{kind: ConfigMap, metadata: {name: same}, data: {k: one}}")
        + &present(
            "b",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: same, namespace: default}}",
        );
    let run = cluster.writes_nothing(|| cluster.apply(&twice)).exits(2);
    assert_eq!(run.findings(), ["states/main.sls:4 contradictory-states"]);

    let homeless = present("a", "{kind: ConfigMap, metadata: {namespace: later}}");
    cluster.dry_run(&homeless).exits(1).says("make it first");
    let invalid = homeless.replace("later}", "later}, data: {'bad key': x}");
    cluster.dry_run(&(present("later", "{kind: Namespace}") + &invalid)).exits(1).says("bad key");
    cluster.dry_run(&present("a", "{kind: ConfigMap, dta: {a: b}}")).exits(1).says("dta");
}

pub fn a_reader_can_see_a_diff_and_change_nothing(cluster: &Cluster) {
    let role = "{kind: Role, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]}";
    let binding = "{kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reads}, \
                   subjects: [{kind: User, name: reader}]}";
    cluster.converge(&(present("reads", role) + &present("bound", binding)), &["reads", "bound"]);
    cluster.project.main(&present("notes", "{kind: ConfigMap, data: {a: b}}"));
    let as_reader = ["apply", "main", "--kubeconfig", &cluster.server.kubeconfig_for("reader")];
    let dry_run = cluster.run(&[&as_reader[..], &["--dry-run"]].concat()).exits(0).says("+  a: b");
    assert_eq!(dry_run.state("notes")["uncertain"], true);
    cluster.run(&as_reader).exits(1).says("answered 403");
}
