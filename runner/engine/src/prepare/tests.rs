use saltern_model::Code;

use super::*;
use crate::testing::Site;

async fn errors(sls: &str) -> Vec<Code> {
    let errors = Site::with_main(sls).check("web1").await.err().map(HostError::into_diagnostics);
    errors.into_iter().flatten().map(|error| error.code).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_state_is_what_its_declaration_says() {
    let site = Site::with_main(
        "
ls: cmd.run
/srv/a: file.absent
restart: system.reboot
nothing: test.nop
map: {kubernetes.object_absent: [kind: ConfigMap, apiVersion: v1]}",
    );
    let states = site.check("web1").await.ok().unwrap().playbook.prepared_states;
    let kinds: Vec<_> = states.iter().map(|state| (state.scope, state.is_command)).collect();
    let (command, state) = ((Scope::Host, true), (Scope::Host, false));
    assert_eq!(kinds, [command, state, command, (Scope::Nothing, true), (Scope::Cluster, false)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_mistake_is_found_in_one_check() {
    let sls = "a: file.manged\n/b: {file.managed: [mod: 644]}";
    assert_eq!(errors(sls).await, [Code::UnknownStateFunction, Code::UnknownArgument]);
}

#[tokio::test(flavor = "multi_thread")]
async fn making_and_removing_a_file_contradict_unless_something_comes_between() {
    let contradictions = async |between: &str, more: &str| {
        let sls = format!(
            "a: {{file.managed: [name: /x]}}\n{between}\nb: {{file.absent: [name: /x{more}]}}"
        );
        let playbook = Site::with_main(&sls).check("web1").await.ok().unwrap().playbook;
        let states: Vec<_> = playbook.states.iter().zip(&playbook.prepared_states).collect();
        contradictions_within(&states).len()
    };
    assert_eq!(contradictions("", "").await, 1);
    assert_eq!(contradictions("cat /x: cmd.run", "").await, 0);
    assert_eq!(contradictions("", ", onlyif: 'true'").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn hosts_must_ask_the_same_of_the_cluster() {
    let site = Site::with_main(
        "
map:
  kubernetes.object_present:
    - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {os: {{ grains.os }} }}",
    );
    let (mut seen, mut found) = (Contradictions::default(), Vec::new());
    for host in ["web1", "web2", "db1"] {
        found.push(seen.add(host, site.check(host).await.ok().unwrap().claims).len());
    }
    assert_eq!(found, [0, 0, 1]);
}
