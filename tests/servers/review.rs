//! Facts saved from real hosts and a real API server, and modules chosen for each host.

use saltern_testkit::{ApiServer, Fleet, project};

const DEPLOYMENT: &str = "
web:
  kubernetes.object_present:
    - manifest:
        kind: Deployment
        metadata: {name: web, namespace: default}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
                - name: web
                  image: web
                  resources: {limits: {cpu: 1}}
                  readinessProbe: {httpGet: {port: 80}}
";

#[test]
fn saved_facts_serve_a_review_and_stand_in_for_a_dead_peer() {
    let (project, fleet) = (project!(), Fleet::start(2));
    let api = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    project.write("states/top.sls", "base: {'*': [node.hosts, main]}").main(DEPLOYMENT);
    fleet
        .run(&project, &["facts", "save", "facts", "--kubeconfig", &api.kubeconfig()])
        .exits(0)
        .says("Saved 2 hosts");
    drop(api);

    let check = || project.run(&["check", "--facts", "facts", "--strict", "--format", "json"]);
    check().exits(0);
    project.main(&DEPLOYMENT.replace("replicas: 2", "replicas: two").replace("image:", "imag:"));
    assert_eq!(
        check().exits(2).findings(),
        ["states/main.sls:8 field-type", "states/main.sls:15 unknown-field"]
    );

    fleet.stop("node2");
    let apply = ["apply", "node.hosts", "--target", "node1"];
    fleet.run(&project, &apply).exits(1).says("--facts DIR");
    fleet
        .run(&project, &[&apply[..], &["--facts", "facts"]].concat())
        .exits(0)
        .says("`mine.get` uses its facts saved on");
    assert_eq!(fleet.sh("node1", "grep -c '2001:db8::102\\s*node2$' /etc/hosts").trim(), "1");
}

#[test]
fn one_run_serves_an_old_host_and_a_new_one() {
    let (project, fleet) = (project!(), Fleet::start(2));
    for (host, version, range) in [("node1", "1.30.4", "<1.31"), ("node2", "1.31.0", ">=1.31")] {
        fleet.write(host, "/usr/local/bin/kubeadm", format!("#!/bin/sh\necho v{version}\n"));
        fleet.sh(host, "chmod +x /usr/local/bin/kubeadm");
        let manifest = format!(
            "api: 1\nname: tool\nversion: {version}\nrequires: {{kubeadm: '{range}'}}\nstates: {{used: {{sls: a.sls}}}}"
        );
        project.write(&format!("states/_modules/{host}/module.yaml"), manifest);
        project.write(
            &format!("states/_modules/{host}/a.sls"),
            format!("/run/used: {{file.managed: [{{contents: {version}}}]}}"),
        );
    }
    fleet.run(project.main("a: tool.used"), &["apply", "main"]).exits(0);
    assert_eq!(
        ["node1", "node2"].map(|host| fleet.sh(host, "cat /run/used").trim().to_owned()),
        ["1.30.4", "1.31.0"]
    );
    fleet
        .run(&project, &["modules"])
        .exits(0)
        .says("tool 1.31.0: wants kubeadm >=1.31, found 1.30.4");
}

#[test]
fn one_digest_serves_a_canary_and_then_the_rest() {
    let (fleet, project) = (saltern_testkit::Fleet::start(3), saltern_testkit::project!());
    project.write("saltern.yaml", "facts: facts").write("states/top.sls", "base: {'*': [main]}");
    project.main("/srv/name: {file.managed: [contents: {{ salt['cmd.run']('hostname') }}]}");
    fleet.run(&project, &["facts", "save", "facts", "--target", "node[12]"]).exits(0);
    let diff = project.commit().run(&["diff", "HEAD", "--format", "json"]).exits(0).json();
    let apply = |target| {
        fleet.run(
            &project,
            &["apply", "--expect", diff["digest"].as_str().unwrap(), "--target", target],
        )
    };
    apply("node1").exits(0);
    fleet.exec("node2", "test -e /srv/name").exits(1);
    apply("node3").exits(2);
    apply("node[12]").exits(0);
    assert_eq!(fleet.sh("node2", "cat /srv/name"), "node2\n");
    fleet.sh("node2", "hostname other");
    apply("node2")
        .exits(2)
        .says("node2 no longer matches its saved facts, which changes `/srv/name`");
}
