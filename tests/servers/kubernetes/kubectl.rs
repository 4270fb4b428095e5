//! `object_present`, with the real kubectl as the oracle.

use std::process::Command;

use fastrand::Rng;
use saltern_testkit::{ApiServer, Run, tool};
use serde_json::{Value, json};

use super::cluster::Cluster;

const FROM_FILE: &str =
    "all: {kubernetes.object_present: [source: salt://all.yaml, template: none, namespace: ours]}";

const DEFINITION: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: ours}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: theirs}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}
";

#[test]
fn objects_end_as_kubectl_leaves_them() {
    let cluster = Cluster::start(ApiServer::NEWEST, &[]);
    kubectl(&cluster, "theirs", DEFINITION, &[]).exits(0);
    cluster.check(&[
        what_kubectl_made_is_taken_over_whole,
        a_default_does_not_bar_a_change,
        a_placeholder_does_not_fight_a_controller,
        the_servers_warnings_are_shown,
        generated_sequences_agree,
    ]);
}

fn kubectl(cluster: &Cluster, namespace: &str, manifest: &str, flags: &[&str]) -> Run {
    let mut kubectl = Command::new(tool("kubectl-1.34.3", "kubectl"));
    kubectl
        .args(["apply", "-n", namespace, "-f"])
        .arg(cluster.project.write("kubectl.yaml", manifest).path("kubectl.yaml"));
    kubectl
        .args(flags)
        .env("KUBECONFIG", cluster.server.kubeconfig())
        .env("HOME", cluster.project.path("home"));
    kubectl.output().unwrap().into()
}

fn converge(cluster: &Cluster, manifest: &str, changed: &[&str]) {
    cluster.project.write("states/all.yaml", manifest);
    cluster.converge(FROM_FILE, changed);
}

fn what_kubectl_made_is_taken_over_whole(cluster: &Cluster) {
    for (name, flags) in [("client", &[][..]), ("server", &["--server-side"])] {
        let map = |data| {
            format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}"
            )
        };
        kubectl(cluster, "ours", &format!("---\n{}", map("level: a, debug: b")), flags).exits(0);
        cluster.project.write("states/all.yaml", map("level: a, debug: b"));
        cluster.apply(FROM_FILE).exits(0);
        converge(cluster, &map("level: a"), &["all"]);
        assert_eq!(
            cluster.get(&format!("/api/v1/namespaces/ours/configmaps/{name}"))["data"],
            json!({"level": "a"})
        );
    }
}

fn deployment(name: &str, spec: &str, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec: {{selector: {{matchLabels: {{app: web}}}}, {spec}
  template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, {container} image: example.test/web}}]}}}}}}\n"
    )
}

fn a_default_does_not_bar_a_change(cluster: &Cluster) {
    converge(cluster, &deployment("web", "", ""), &["all"]);
    converge(cluster, &deployment("web", "strategy: {type: Recreate},", ""), &["all"]);
    let stored = cluster.get("/apis/apps/v1/namespaces/ours/deployments/web");
    assert_eq!(stored["spec"]["strategy"], json!({"type": "Recreate"}));
}

fn a_placeholder_does_not_fight_a_controller(cluster: &Cluster) {
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/watchers";
    let role = "{kind: ClusterRole, metadata: {name: watchers}, rules: [], aggregationRule: {clusterRoleSelectors: [matchLabels: {a: b}]}}";
    converge(cluster, role, &["all"]);
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    cluster.patch(
        &format!("{path}?fieldManager=clusterrole-aggregation-controller"),
        json!({"rules": rules}),
    );
    converge(cluster, role, &[]);
    assert_eq!(cluster.get(path)["rules"], rules);
}

fn the_servers_warnings_are_shown(cluster: &Cluster) {
    let sls = "web: {kubernetes.object_updated: [kind: Deployment, namespace: ours, patch: {spec: {replikas: 3}}]}";
    cluster.dry_run(sls).says("replikas");
    cluster.apply(sls).says("replikas");
}

/// Plain scalars that YAML's versions and libraries read in different ways.
const SCALARS: [&str; 30] = [
    "22:30",
    "2222:22",
    "0644",
    "0o644",
    "0x1F",
    "1_000",
    "1e3",
    "1.30",
    "1.0",
    "-0",
    "+1",
    "08",
    ".5",
    "0b101",
    "yes",
    "No",
    "on",
    "y",
    "n",
    "~",
    "null",
    "2001-12-14",
    "2001-12-14T21:59:43Z",
    "'007'",
    "text",
    "[]",
    "{}",
    "[a, null]",
    "{cpu: null, memory: 1Gi}",
    "9007199254740993",
];

/// Each kind's collection below a namespace, and a way to draw a manifest of it.
type Draw = fn(&mut Rng, &str) -> String;
const KINDS: [(&str, Draw); 4] = [
    ("/apis/example.test/v1/namespaces/NS/apps", |random, name| {
        let field =
            |key| Some(format!("  {key}: {}\n", random.choice(SCALARS)?)).filter(|_| random.bool());
        let fields: String = ["a", "b", "c", "d", "e", "f"].into_iter().filter_map(field).collect();
        format!(
            "apiVersion: example.test/v1\nkind: App\nmetadata: {{name: {name}}}\nspec:\n  kept: 1\n{fields}"
        )
    }),
    ("/api/v1/namespaces/NS/configmaps", |random, name| {
        let labels = some(
            random,
            &[
                &["labels: {a: b},", "labels: {a: c, d: e},", "labels: null,"],
                &["creationTimestamp: null,"],
            ],
        );
        let data = some(
            random,
            &[&["a: '1',", "a: 22:30,"], &["b: text,", "b: '',"], &["c: \"two\\nlines\","]],
        );
        let map = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{{labels} name: {name}}}, data: {{{data}}}}}\n"
        );
        match random.choice(["", "List", "ConfigMapList"]).unwrap() {
            "" => map,
            list => format!("apiVersion: v1\nkind: {list}\nitems:\n- {map}"),
        }
    }),
    ("/apis/apps/v1/namespaces/NS/deployments", |random, name| {
        let strategies = [
            "strategy: {rollingUpdate: {maxSurge: 1}},",
            "strategy: {},",
            "strategy: {rollingUpdate: {maxSurge: 50%}},",
        ];
        let spec = some(
            random,
            &[&["replicas: 0,", "replicas: 3,", "replicas: null,"], &strategies, &["paused: yes,"]],
        );
        let container = some(
            random,
            &[
                &[
                    "env: [{name: A, value: a}, {name: B, value: b}],",
                    "env: [{name: B, value: c}, {name: C}],",
                    "env: [],",
                ],
                &["args: [a, b],", "args: [b],", "args: null,"],
                &[
                    "ports: [{containerPort: 80}],",
                    "ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}],",
                ],
                &[
                    "resources: {limits: {cpu: 0.5, memory: 1Gi}},",
                    "resources: {limits: {cpu: 2}},",
                    "resources: {},",
                ],
            ],
        );
        deployment(name, &spec, &container)
    }),
    ("/api/v1/namespaces/NS/secrets", |random, name| {
        let data = some(
            random,
            &[
                &["data: {a: YQ==},", "data: {a: Yg==, b: Yg==},"],
                &["stringData: {c: one},", "stringData: {c: two},"],
            ],
        );
        format!("{{apiVersion: v1, kind: Secret, {data} metadata: {{name: {name}}}}}\n")
    }),
];

/// At most one choice from each group.
fn some(random: &mut Rng, groups: &[&[&str]]) -> String {
    groups
        .iter()
        .filter_map(|group| group.get(random.usize(..=group.len())))
        .map(|it| format!("{it} "))
        .collect()
}

/// Each tool gets a namespace. The objects start empty, or as `kubectl apply` makes them, and
/// another writer labels some on the way.
fn generated_sequences_agree(cluster: &Cluster) {
    let seeds = std::env::var("SALTERN_SEEDS").map_or(3, |it| it.parse().unwrap());
    let (mut differences, mut compared) = (Vec::new(), 0);
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let objects: Vec<_> =
            (0..12).map(|index| (format!("s{seed}-{index}"), KINDS[index % KINDS.len()])).collect();
        for step in 0..5 {
            let manifests: Vec<_> = objects
                .iter()
                .map(|(name, (_, draw))| format!("---\n{}", draw(random, name)))
                .collect();
            let all = manifests.concat();
            if step == 0 && seed % 3 > 0 {
                let flags = &["--server-side"][..usize::from(seed % 3 == 1)];
                for namespace in ["ours", "theirs"] {
                    kubectl(cluster, namespace, &all, flags).exits(0);
                }
                continue;
            }
            let with_kubectl = || {
                kubectl(cluster, "theirs", &all, &["--server-side", "--force-conflicts"]).exits(0)
            };
            with_kubectl();
            cluster.project.write("states/all.yaml", &all);
            cluster.apply(FROM_FILE).exits(0);
            let mut again = cluster.apply(FROM_FILE).exits(0);
            // The server needs two applies, from either tool, to turn a filled map into an empty one.
            if again.stdout.contains(": null\\n+") {
                with_kubectl();
                again = cluster.apply(FROM_FILE).exits(0);
            }
            assert!(again.changed().is_empty(), "seed {seed}, step {step}: {}", again.stdout);
            for ((name, (collection, _)), manifest) in objects.iter().zip(&manifests) {
                let paths =
                    ["ours", "theirs"].map(|it| format!("{}/{name}", collection.replace("NS", it)));
                let [ours, mut theirs] = paths.clone().map(|path| essence(cluster.get(&path)));
                // The one difference: kubectl never removes a key that came from `stringData`.
                if manifest.contains("kind: Secret")
                    && !manifest.contains("stringData")
                    && ours["data"]["c"].is_null()
                {
                    theirs.get_mut("data").and_then(|data| data.as_object_mut()?.shift_remove("c"));
                    theirs.as_object_mut().unwrap().retain(|_, value| *value != json!({}));
                }
                compared += 1;
                if ours != theirs {
                    differences.push(format!(
                        "seed {seed}, step {step}:\n{manifest}saltern {ours}\nkubectl {theirs}"
                    ));
                }
                if random.u8(..5) == 0 {
                    let label = json!({"metadata": {"labels": {random.choice(["a", "other"]).unwrap(): "changed"}}});
                    paths.iter().for_each(|path| cluster.patch(path, label.clone()));
                }
            }
        }
    }
    println!("{} of {compared} stored objects differ", differences.len());
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

/// Without what the server makes up, and the annotation that only kubectl keeps.
fn essence(mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    object["metadata"] = json!({"labels": metadata["labels"], "annotations": annotations});
    object
}
