//! The `etcd` module against a fake gateway, for what a real etcd cannot be made to show: a chosen
//! member id, a lost answer and a snapshot that goes wrong half way.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use saltern_testkit::{Project, project};
use serde_json::{Value, json};

const LARGE_ID: u64 = 18_446_744_073_709_551_557;

#[derive(Default)]
struct Cluster {
    /// Besides the one voter, which is the fake itself.
    others: Vec<Value>,
    /// Each change that was asked for.
    requests: Vec<Value>,
    snapshot: String,
}

impl Cluster {
    /// A change is made, but gets no answer.
    fn answer(&mut self, path: &str, body: Value) -> Option<String> {
        let voter = json!({"ID": "1", "name": "one", "peerURLs": ["http://127.0.0.1:1"]});
        let header = json!({"cluster_id": "7", "member_id": "1"});
        let answer = match path.rsplit('/').next()? {
            "status" => json!({"header": header, "leader": "1", "version": "3.5.16"}),
            "list" => json!({"members": ([&[voter], &self.others[..]].concat())}),
            "snapshot" => return Some(self.snapshot.clone()),
            change => {
                self.others.clear();
                self.others.extend((change == "add").then(|| learner(json!("2"))));
                self.requests.push(body);
                return None;
            }
        };
        Some(answer.to_string())
    }
}

fn learner(id: Value) -> Value {
    json!({"ID": id, "peerURLs": ["https://[2001:db8::a]:2380"], "isLearner": true})
}

fn serve(stream: TcpStream, cluster: &Mutex<Cluster>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "))?;
    let body = serde_json::from_reader(reader.take(length.parse().ok()?)).ok()?;
    let answer = cluster.lock().unwrap().answer(head[0].split(' ').nth(1)?, body)?;
    write!(&stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{answer}").ok()
}

/// The playbook's `ENDPOINT` becomes the fake's URL.
fn start(cluster: Cluster, sls: &str) -> (Project, Arc<Mutex<Cluster>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = project!();
    project.main(&sls.replace("ENDPOINT", &format!("http://{}", listener.local_addr().unwrap())));
    let cluster = Arc::new(Mutex::new(cluster));
    let served = cluster.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            serve(stream, &served);
        }
    });
    (project, cluster)
}

#[test]
fn a_large_id_is_exact_through_a_template_and_a_removal() {
    let sls = "
{% for member in salt['etcd.members']('ENDPOINT') if member.is_learner %}
leave:
  etcd.member_absent: [endpoints: 'ENDPOINT', member_id: {{ member.FIELD }}]
{% endfor %}";
    for id in [json!(LARGE_ID), json!(LARGE_ID.to_string())] {
        for field in ["id", "id_number", "id_number | string | json"] {
            let cluster = Cluster { others: vec![learner(id.clone())], ..Cluster::default() };
            let (project, cluster) = start(cluster, &sls.replace("FIELD", field));
            project.apply().exits(0).says("removed ffffffffffffffc5");
            assert_eq!(cluster.lock().unwrap().requests, [json!({"ID": "18446744073709551557"})]);
        }
    }
}

#[test]
fn an_add_whose_answer_is_lost_is_made_once_and_known_by_either_family() {
    let sls = "
by-ipv6:
  etcd.member_present: [endpoints: 'ENDPOINT', peer_url: 'https://[2001:DB8:0:0::A]:2380']
by-ipv4:
  etcd.member_present: [endpoints: 'ENDPOINT', peer_url: 'https://192.0.2.10:2380']";
    let (project, cluster) = start(Cluster::default(), sls);
    project.write("grains", "{ipv4: [192.0.2.10], ipv6: ['2001:DB8:0:0::A']}");
    for flags in [&["--dry-run"][..], &[]] {
        let args = [&["apply", "main", "--grains", "grains", "--format", "json"], flags].concat();
        assert_eq!(project.local(&args).exits(0).changed(), ["by-ipv6"]);
    }
    let added = json!({"peerURLs": ["https://[2001:db8::a]:2380"], "isLearner": true});
    assert_eq!(cluster.lock().unwrap().requests, [added]);
}

#[test]
fn a_snapshot_that_goes_wrong_leaves_no_file() {
    let piece = json!({"result": {"blob": "AAAA"}});
    let error = json!({"error": {"message": "the disk failed"}});
    let streams = [
        (format!("{piece}{piece}\n{error}\n"), "the disk failed"),
        (format!("{piece}\n"), "damaged"),
    ];
    for (snapshot, cause) in streams {
        let sls = "kept/etcd.db:\n  etcd.snapshot: [endpoints: 'ENDPOINT']";
        let (project, _) = start(Cluster { snapshot, ..Cluster::default() }, sls);
        project.apply().exits(1).says(cause);
        assert_eq!(project.path("kept").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_vague_member_is_invalid_input() {
    let sls = "
unnamed: etcd.member_absent
twice:
  etcd.member_absent: [member_id: 1f, member_name: cp1]
no-brackets:
  etcd.member_present: [peer_url: 'https://2001:db8::a:2380']";
    let (project, _) = start(Cluster::default(), sls);
    let run = project.apply().exits(2).says("IPv6 in brackets");
    assert_eq!(run.findings().len(), 3, "{}", run.output());
}
