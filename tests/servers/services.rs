//! `service` and `system.reboot`, with real systemd.

use crate::one_host::OneHost;

/// A unit that notes each start, with `word`, and the state that watches its file.
fn unit(word: &str, arguments: &str) -> String {
    format!(
        "
unit:
  file.managed:
    - name: /etc/systemd/system/demo.service
    - contents: |
        [Service]
        ExecStart=/bin/sh -c 'echo {word} >>/srv/log; exec sleep infinity'
        ExecReload=/bin/sh -c 'echo reloaded >>/srv/log'
        [Install]
        WantedBy=multi-user.target
demo:
  service.running: [{arguments}]
"
    )
}

#[test]
fn a_service_follows_its_unit_file() {
    let host = OneHost::with_systemd();
    host.converges(&unit("one", "watch: [file: unit]"), &["unit", "demo"]);
    // Enabling it is a change of its own, which must not take the restart's place.
    host.converges(&unit("two", "watch: [file: unit], enable: true"), &["unit", "demo"]);
    host.converges(&unit("three", "watch: [file: unit], reload: true"), &["unit", "demo"]);
    host.converges(&unit("four", ""), &["unit"]);
    assert_eq!(host.sh("cat /srv/log"), "one\ntwo\nreloaded");
    assert_eq!(
        host.sh("systemctl show -P NeedDaemonReload demo; systemctl is-enabled demo"),
        "no\nenabled"
    );

    host.converges("demo: {service.dead: [enable: false]}\nnone: service.dead", &["demo"]);
    assert_eq!(
        host.evaluate("[salt.service.status('demo'), salt.service.available('demo')]"),
        "[False, True]"
    );
    let removed =
        host.dry_run("/etc/systemd/system/demo.service: file.absent\ndemo: service.running");
    assert_eq!(removed.state("demo")["uncertain"], true);
    host.sh("mv /etc/systemd/system/demo.service /lib/systemd/system");
    host.converges("demo: service.masked", &["demo"]);
    host.refuses("demo: service.running", "set `unmask: true`");
    host.converges("demo: {service.running: [unmask: true, enable: true]}", &["demo"]);
    host.converges("demo: service.disabled", &["demo"]);
    host.apply("again: {module.run: [service.restart: [demo]]}").exits(0);
    assert_eq!(host.sh("tail -n 2 /srv/log"), "four\nfour");
}

#[test]
fn a_service_that_dies_at_once_fails_with_its_status() {
    let host = OneHost::with_systemd();
    host.refuses("nothing: service.running", "there is no unit nothing.service");
    let unit = "[Service]\nExecStart=/bin/sh -c 'exit 3'\n";
    host.fleet.write("node1", "/etc/systemd/system/weak.service", unit);
    host.apply("weak: {service.running: [init_delay: 1]}")
        .exits(1)
        .says("did not stay running")
        .says("status=3");
}

#[test]
fn a_reboot_waits_for_the_host_and_the_run_goes_on() {
    let host = OneHost::with_systemd();
    let boot_id = || host.sh("cat /proc/sys/kernel/random/boot_id");
    host.apply(&unit("up", "enable: true")).exits(0);
    host.sh("touch /run/reboot-required");
    let before = boot_id();
    let sls = "
restart: {system.reboot: [only_on_pending_reboot: true, timeout: 60]}
after: {cmd.run: [name: cat /proc/sys/kernel/random/boot_id >/srv/seen, onchanges: [restart]]}";
    host.converges(sls, &["restart", "after"]);
    assert_ne!(boot_id(), before);
    assert_eq!(host.sh("cat /srv/seen"), boot_id());
    assert_eq!(host.sh("cat /srv/log"), "up\nup");
}

#[test]
fn a_resume_does_not_repeat_a_reboot() {
    reboots_once("restart: {system.reboot: [timeout: 60]}");
}

fn reboots_once(sls: &str) {
    let host = OneHost::with_systemd();
    let boot_id = || host.sh("cat /proc/sys/kernel/random/boot_id");
    host.project.write("states/steps.sls", "all: {salt.state: [tgt: '*', sls: main]}");
    host.project.main(&format!("{sls}\ntest -e /srv/fixed: cmd.run"));
    let before = boot_id();
    host.fleet.run(&host.project, &["orchestrate", "steps"]).exits(1);
    let rebooted = boot_id();
    assert_ne!(rebooted, before);
    host.sh("touch /srv/fixed");
    host.fleet.run(&host.project, &["resume"]).exits(0);
    assert_eq!(boot_id(), rebooted);
}

#[test]
fn a_first_drop_in_is_read_and_an_alias_is_its_unit() {
    let host = OneHost::with_systemd();
    let unit = "[Service]\nEnvironment=MODE=old\nExecStart=/bin/sleep 600\n[Install]\nWantedBy=multi-user.target\nAlias=shopd.service\n";
    host.fleet.write("node1", "/usr/lib/systemd/system/shop.service", unit);
    host.sh("systemctl enable --now shop");
    let sls = r#"mode:
  file.managed: [name: /etc/systemd/system/shop.service.d/mode.conf, makedirs: true, contents: "[Service]\nEnvironment=MODE=new"]
shop: {service.running: [watch: [mode]]}"#;
    host.converges(sls, &["mode", "shop"]);
    assert_eq!(
        host.sh("grep -zo 'MODE=.*' /proc/$(systemctl show -P MainPID shop)/environ"),
        "MODE=new\0"
    );
    host.converges("shopd: {service.dead: [enable: false]}", &["shopd"]);
    assert_eq!(
        host.sh("systemctl show -P ActiveState -P UnitFileState shop"),
        "inactive\ndisabled"
    );
}

#[test]
fn a_resume_does_not_repeat_a_reboot_that_a_function_made() {
    reboots_once("restart: {module.run: [system.reboot: [timeout: 60]]}");
}
