//! Records the saved facts that `tests/cli/frozen.rs` reads.

use saltern_testkit::{ApiServer, Fleet, Sample, project};

const MAIN: &str = "{% set peers = salt['mine.get']('*', 'addresses') %}
{% set word = salt['cmd.run']('cat /etc/word') %}
settings:
  kubernetes.object_present:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: {{ grains.id }}}
        data:
          said: {{ word }} on {{ grains.os }}, {{ peers.node1[0] }}
";

#[test]
#[ignore = "run by tests/frozen/record"]
fn record() {
    let (fleet, project) = (Fleet::start(1), project!());
    let api = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    fleet.write("node1", "/etc/word", "frozen");
    project.main(MAIN).write("states/top.sls", "base: {'*': [main]}\n");
    project.write(
        "saltern.yaml",
        "pillar: {mine_functions: {addresses: {mine_function: network.ip_addrs}}}\n",
    );
    // A lab host has the hardware and the kernel of this machine.
    project.write("grains.yaml", "{kernelrelease: 6.1.0, kernelversion: '#1', cpu_model: any, cpu_flags: [], machine_id: '0'}");
    let save = ["facts", "save", "facts", "--grains", "grains.yaml"];
    fleet.run(&project, &[&save[..], &["--kubeconfig", &api.kubeconfig()]].concat()).exits(0);
    Sample::to_record("facts").save_files(&project, "saltern.yaml states facts");
}
