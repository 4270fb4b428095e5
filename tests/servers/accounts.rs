//! Users, groups, their keys and their crontabs, with the real shadow tools, sshd and cron.

use crate::one_host::OneHost;

#[test]
fn a_user_is_made_changed_and_removed() {
    let host = OneHost::plain();
    let sls = "
crew: {group.present: [gid: 4000]}
ann:
  user.present:
    - fullname: Ann O'Neill $(x)
    - groups: [crew]
    - optional_groups: [users, nowhere]
    - password: correct horse
    - hash_password: true
    - maxdays: 90
/home/ann/notes: {file.managed: [user: ann, group: ann, contents: hi]}
/home/ann/.profile: file.exists
same: {group.present: [name: crew, members: [ann]]}";
    let predicted = host.converges(sls, &["crew", "ann", "/home/ann/notes"]);
    assert!(
        predicted.states().iter().all(|state| state["uncertain"] == false),
        "{}",
        predicted.stdout
    );
    assert!(!predicted.output().contains("correct horse"));
    assert_eq!(
        host.sh("id -Gn ann; getent passwd ann | cut -d: -f5"),
        "ann users crew\nAnn O'Neill $(x)"
    );

    host.converges("eve: {user.present: [gid: crew, groups: [crew]]}", &["eve"]);
    assert_eq!(host.sh("grep -h ^crew /etc/group /etc/gshadow"), "crew:x:4000:ann\ncrew:!::ann");
    host.converges("eve: user.absent", &["eve"]);

    host.refuses("ann: {user.present: [uid: 4001]}", "allow_uid_change");
    host.refuses("bob: {user.present: [groups: [nowhere]]}", "there is no group `nowhere`");
    host.refuses("ann: group.absent", "primary group of ann");
    let moved = "ann: {user.present: [home: /srv/ann, persist_home: true, groups: [], password: '$6$a$b', password_lock: true]}";
    host.converges(moved, &["ann"]);
    assert_eq!(host.sh("id -Gn ann; cat /srv/ann/notes"), "ann\nhi");
    assert_eq!(
        host.evaluate("[salt.shadow.info('ann').passwd, salt.user.info('ann').home]"),
        "['!$6$a$b', '/srv/ann']"
    );

    let gone = "ann: {user.absent: [purge: true]}\ng: {group.absent: [names: [ann, crew]]}\n/srv/ann: file.absent";
    host.converges(gone, &["ann", "g"]);
    assert_eq!(host.evaluate("salt.user.info('ann')"), "{}");
}

#[test]
fn a_key_lets_its_owner_in_and_a_host_is_trusted() {
    let host = OneHost::plain();
    let key = host.sh("ssh-keygen -q -t ed25519 -N '' -C 'my key' -f /tmp/id; cat /tmp/id.pub");
    let print = host.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key | cut -d' ' -f2");
    let trust = |print: &str| {
        format!("node1: {{ssh_known_hosts.present: [user: root, fingerprint: '{print}']}}")
    };
    host.refuses(&trust("SHA256:other"), "no key of node1 has that fingerprint");
    let allow = |options| {
        format!(
            "ann: user.present\nk: {{ssh_auth.present: [name: {key}, user: ann, options: [{options}]]}}\n"
        )
    };
    host.converges(&(allow("") + &trust(&print)), &["ann", "k", "node1"]);
    let log_in = "ssh -i /tmp/id -o BatchMode=yes ann@node1 id -un";
    assert_eq!(host.sh(log_in), "ann");
    host.converges(&allow("'command=\"echo a, b\"'"), &["k"]);
    assert_eq!(host.sh(log_in), "a, b");
    host.converges(&format!("k: {{ssh_auth.absent: [name: {key}, user: ann]}}"), &["k"]);
    host.fleet.exec("node1", log_in).exits(255);
    host.converges("node1: {ssh_known_hosts.absent: [user: root]}", &["node1"]);

    host.sh("ln -sf /root/.ssh/authorized_keys /home/ann/.ssh/authorized_keys");
    host.refuses(&allow(""), "which ann does not own");
}

#[test]
fn cron_jobs_are_known_by_their_identifier() {
    let host = OneHost::plain();
    host.sh("echo '0 1 * * * mine' | crontab -u admin -");
    let job = |command| {
        format!(
            "job: {{cron.present: [name: {command}, user: admin, identifier: j, minute: random, hour: 3]}}\n"
        )
    };
    host.converges(
        &(job("first") + "MAILTO: {cron.env_present: [user: admin, value: '']}"),
        &["job", "MAILTO"],
    );
    let before = host.sh("crontab -u admin -l");
    assert!(before.starts_with("0 1 * * * mine\n# Lines below"), "{before}");
    host.converges(&job("second"), &["job"]);
    assert_eq!(host.sh("crontab -u admin -l"), before.replace("first", "second"));
    host.converges("job: {cron.absent: [user: admin, identifier: j]}", &["job"]);
    host.converges(
        "bob: user.present\nx: {cron.present: [user: bob, special: '@daily']}",
        &["bob", "x"],
    );
}

#[test]
fn commands_and_git_run_as_another_user() {
    let host = OneHost::plain();
    host.sh("echo 'echo noise; export FROM_LOGIN=yes' >/home/admin/.profile");
    host.project.write("states/who.sh", "#!/bin/sh -e\nid -un; echo \"$1\"\n");
    let run = host.apply(
        "
command: {cmd.run: [name: 'echo $(id -un) $PWD $FROM_LOGIN $A', runas: admin, env: {A: $b}]}
script: {cmd.script: [source: salt://who.sh, args: x, runas: admin]}
nobody: {cmd.run: [runas: no-such]}",
    );
    assert_eq!(run.state("command")["changes"]["stdout"], "admin /home/admin yes $b");
    assert_eq!(run.state("script")["changes"]["stdout"], "admin\nx");
    run.exits(1).says("there is no user `no-such`");

    host.converges(
        "user.name: {git.config_set: [value: -A B, user: admin, global: true]}",
        &["user.name"],
    );
    assert_eq!(host.sh("stat -c %U /home/admin/.gitconfig"), "admin");
    host.converges("x: {git.config_unset: [name: 'user\\..+', user: admin, global: true]}", &["x"]);
}

#[test]
fn a_home_moves_with_its_files_or_not_at_all() {
    let host = OneHost::plain();
    host.sh("useradd -m ann; echo text >/home/ann/notes; mkdir /srv/full; touch /srv/full/other");
    host.converges("ann: {user.present: [home: /home/ann/]}", &[]);
    let moved = |home| format!("ann: {{user.present: [home: {home}, persist_home: true]}}");
    host.refuses(&moved("/srv/full"), "/srv/full");
    assert_eq!(host.sh("cat ~ann/notes"), "text");
    let sls = format!("/srv/ann: {{file.directory: [user: ann]}}\n{}", moved("/srv/ann"));
    host.converges(&sls, &["/srv/ann", "ann"]);
    assert_eq!(host.sh("echo ~ann; cat ~ann/notes; ls /home"), "/srv/ann\ntext\nadmin");
}

#[test]
fn what_is_written_can_be_read_back_by_sshd_and_cron() {
    let host = OneHost::plain();
    let key = host.sh("ssh-keygen -q -t ed25519 -N '' -f /tmp/id; cut -d' ' -f2 /tmp/id.pub");
    let allow = |id, options| {
        format!("{id}: {{ssh_auth.present: [name: {key}, user: admin, options: [{options}]]}}\n")
    };
    let log_in = "ssh -i /tmp/id -o BatchMode=yes -o StrictHostKeyChecking=no admin@node1 id -un";
    host.converges(&allow("k", "from=192.0.2.0/24"), &["k"]);
    assert_eq!(host.sh(log_in), "admin");
    host.refuses(&allow("k", "no-ptty"), "sshd has no option `no-ptty`");
    assert_eq!(host.sh(log_in), "admin");
    let authority = |id| {
        allow(
            id,
            if id == "a" { "cert-authority, principals=a" } else { "cert-authority, principals=b" },
        )
    };
    assert_eq!(
        host.dry_run(&(authority("a") + &authority("b"))).findings(),
        ["states/main.sls:2 overlapping-edits"]
    );

    let job = "report: {cron.present: [name: /bin/report, identifier: report, minute: '#0']}";
    host.apply(job).exits(2).says("commented");
    host.fleet.exec("node1", "crontab -l").exits(1);
}

#[test]
fn a_command_keeps_its_users_further_groups() {
    let host = OneHost::plain();
    host.sh("groupadd keys; groupadd crew; useradd -m -G keys ann");
    let run = host
        .apply("x: {cmd.run: [name: id -gn; id -Gn | grep -o keys, runas: ann, group: crew]}")
        .exits(0);
    assert_eq!(run.state("x")["changes"]["stdout"], "crew\nkeys");
}
