//! What a healthy server cannot be made to do: a fake one answers 429, 500 or nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use saltern_testkit::{Project, project};
use serde_json::json;

const VERSION: [&str; 4] = ["exec", "kubernetes.version", "--kubeconfig", "kubeconfig"];

/// Answers with each status in turn, and after the last with silence. Yields each request line.
fn serve(project: &Project, statuses: Vec<u16>) -> Receiver<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let clusters = json!([{"name": "a", "cluster": {"server": server}}]);
    let contexts = json!([{"name": "a", "context": {"cluster": "a"}}]);
    project.write("kubeconfig", json!({"clusters": clusters, "contexts": contexts}).to_string());
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let (mut statuses, mut open) = (statuses.into_iter(), Vec::new());
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            sender.send(head[0].clone()).unwrap();
            if let Some(status) = statuses.next() {
                let body = json!({"message": "etcd is slow", "gitVersion": "v1.99.0"}).to_string();
                let headers = format!(
                    "connection: close\r\nretry-after: 0\r\ncontent-length: {}",
                    body.len()
                );
                write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{body}").unwrap();
            }
            open.push(stream);
        }
    });
    requests
}

#[test]
fn passing_refusals_are_tried_again_but_not_for_ever() {
    let project = project!();
    let requests = serve(&project, vec![429, 500, 503, 200]);
    project.run(&VERSION).exits(0).says("v1.99.0");
    assert_eq!(requests.try_iter().count(), 4);
    for (status, attempts, advice) in
        [(429, 6, "less busy"), (500, 6, "/readyz"), (401, 1, "renew")]
    {
        let requests = serve(&project, vec![status; 10]);
        project
            .run(&VERSION)
            .exits(1)
            .says(&format!("answered {status}: etcd is slow"))
            .says(advice);
        assert_eq!(requests.try_iter().count(), attempts);
    }
}

#[test]
fn a_silent_server_costs_one_deadline_however_many_states_there_are() {
    let project = project!();
    let requests = serve(&project, Vec::new());
    project.main(
        "a: kubernetes.node_cordoned\nb: kubernetes.node_cordoned\nc: kubernetes.node_cordoned",
    );
    let run = project.run(&["apply", "main", "--kubeconfig", "kubeconfig"]).exits(1);
    run.says("no answer from http://127.0.0.1").says("timed out after 30s");
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
fn no_cluster_is_ever_guessed() {
    let project = project!();
    let requests = serve(&project, vec![200]);
    project.main("a: {kubernetes.object_absent: [kind: Pod]}");
    project.run(&["apply", "main"]).exits(2).says("give --kubeconfig FILE");

    let two = project
        .read("kubeconfig")
        .replace(r#""contexts":["#, r#""current-context":"a","contexts":[{"name":"b"},"#);
    project.write("home/.kube/config", two);
    project.run(&["apply", "main"]).exits(2).says("give --context with one of: b, a");
    assert_eq!(requests.try_iter().count(), 0);
    project.run(&["exec", "kubernetes.version", "--context", "a"]).exits(0).says("v1.99.0");
}
