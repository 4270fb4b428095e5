//! Real Salt works on one fresh host and saltern on another. Each argument is set, changed and
//! taken out again, and after each step the system's own tools must see the same on both.

use std::collections::{BTreeMap, BTreeSet};

use saltern_testkit::{Fleet, REPOSITORY, project, tool};

/// `NAME` is a case's own name and `NUM` its own number. `KEY1` and `KEY2` are public keys.
struct Family {
    function: &'static str,
    /// The arguments that every step has, unless it gives them itself.
    base: &'static [&'static str],
    prepare: &'static str,
    look: &'static str,
    /// What is set, and what it is changed to. A value that starts with a function replaces the state.
    cases: &'static [[&'static str; 2]],
}

const FAMILIES: [Family; 8] = [
    Family {
        function: "user.present",
        base: &["name: NAME"],
        prepare: ":",
        look: r#"getent passwd NAME | awk -F: '{ print ($3 < 1000 ? "system" : $3 < 60000 ? "usual" : $3), $5, $6, $7 }'
            id -gn NAME; id -Gn NAME | xargs -n 1 | sort; getent shadow NAME | cut -d: -f2- | sed 's/\$6\$[^:]\{80,\}/HASH/'
            stat -c '%n %a %U %G' /home/NAME /srv/NAME[ab]; ls -A ~NAME"#,
        cases: &[
            ["uid: 6NUM, allow_uid_change: true", "uid: 7NUM, allow_uid_change: true"],
            ["uid: 6NUM", "uid: 7NUM"],
            ["gid: red, allow_gid_change: true", "gid: 4002, allow_gid_change: true"],
            ["gid: red", "gid: blue"],
            ["usergroup: false, allow_gid_change: true", "usergroup: true, allow_gid_change: true"],
            ["uid: 69999, unique: false, allow_uid_change: true", "uid: 79999, unique: false, allow_uid_change: true"],
            ["system: true", "system: false"],
            ["groups: [red]", "groups: [blue]"],
            ["groups: [red, blue]", "groups: []"],
            ["groups: [red], remove_groups: false", "groups: [blue], remove_groups: false"],
            ["optional_groups: [red, nowhere]", "optional_groups: [blue]"],
            ["home: /srv/NAMEa", "home: /srv/NAMEb"],
            ["home: /srv/NAMEa, persist_home: true", "home: /srv/NAMEb, persist_home: true"],
            ["createhome: false", "createhome: true"],
            ["home: /srv/NAMEa, createhome: false", "home: /srv/NAMEb, createhome: false"],
            ["shell: /bin/bash", "shell: /usr/sbin/nologin"],
            ["fullname: First Name", "fullname: Ünother"],
            ["fullname: First Name", "fullname: ''"],
            ["roomnumber: 12", "roomnumber: B4"],
            ["workphone: '0123'", "workphone: '456'"],
            ["homephone: '0123'", "homephone: '456'"],
            ["other: one", "other: two"],
            ["nologinit: true", "nologinit: false"],
            ["password: $6$a$b", "password: $6$c$d"],
            ["password: one, hash_password: true", "password: two, hash_password: true"],
            ["password: $6$a$b, enforce_password: false", "password: $6$c$d, enforce_password: false"],
            ["password: $6$a$b", "empty_password: true"],
            ["password: $6$a$b, password_lock: true", "password: $6$a$b, password_lock: false"],
            ["date: 19000", "date: 0"],
            ["mindays: 1", "mindays: 0"],
            ["maxdays: 90", "maxdays: -1"],
            ["warndays: 3", "warndays: 0"],
            ["inactdays: 5", "inactdays: -1"],
            ["expire: 30000", "expire: -1"],
            ["shell: /bin/bash", "user.absent name: NAME"],
            ["shell: /bin/bash", "user.absent name: NAME, purge: true"],
            ["shell: /bin/bash", "user.absent name: NAME, force: true"],
        ],
    },
    Family {
        function: "group.present",
        base: &["name: NAME"],
        prepare: ":",
        look: r#"getent group NAME | awk -F: '{ print ($3 < 1000 ? "system" : $3 < 60000 ? "usual" : $3) }'
            getent group NAME | cut -d: -f4 | tr , '\n' | sort; getent gshadow NAME | cut -d: -f4 | tr , '\n' | sort"#,
        cases: &[
            ["gid: 8NUM", "gid: 9NUM"],
            ["gid: 89999, non_unique: true", "gid: 99999, non_unique: true"],
            ["system: true", "system: false"],
            ["members: [daemon, bin]", "members: [sys]"],
            ["members: [daemon]", "members: []"],
            ["addusers: [daemon]", "addusers: [bin]"],
            ["addusers: [daemon, bin]", "delusers: [bin, sys]"],
            ["members: [daemon]", "group.absent name: NAME"],
        ],
    },
    Family {
        function: "ssh_auth.present",
        base: &["name: KEY1", "user: NAME", "enc: ssh-ed25519"],
        prepare: "useradd -m NAME",
        look: "cd /home/NAME; find .ssh keys* -printf '%p %m %u\\n' | sort; cat .ssh/* keys*/* | sed 's/ *$//'; ssh-keygen -lf .ssh/authorized_keys",
        cases: &[
            ["comment: one", "comment: two words"],
            ["options: [no-pty]", "options: ['from=\"192.0.2.0/24\"', 'command=\"echo a, b\"']"],
            ["name: ssh-ed25519 KEY1 inline", "name: no-pty ssh-ed25519 KEY1 other"],
            ["name: KEY2", "name: KEY2, comment: second"],
            ["config: .ssh/other", "config: '%h/keys-%u/all'"],
            ["source: salt://one.pub", "source: salt://two.pub"],
            ["source: salt://one.pub, options: [no-pty]", "source: salt://one.pub, options: [no-user-rc]"],
            ["comment: one", "ssh_auth.absent name: KEY1, user: NAME, enc: ssh-ed25519"],
            ["source: salt://two.pub", "ssh_auth.absent user: NAME, source: salt://two.pub"],
            ["comment: one", "ssh_auth.manage user: NAME, enc: ssh-ed25519, ssh_keys: [KEY2]"],
        ],
    },
    Family {
        function: "ssh_known_hosts.present",
        base: &["name: NAME.example.test", "user: NAME", "enc: ssh-ed25519", "key: KEY1"],
        prepare: "useradd -m NAME",
        look: "cd /home/NAME; stat -c '%n %U' .ssh .ssh/known_hosts .ssh/other
            for file in .ssh/known_hosts .ssh/other; do for host in NAME.example.test [NAME.example.test]:2222 [NAME.example.test]:2200; do
                ssh-keygen -F $host -f $file | grep -v '^#' | sed \"s/^|[^ ]*/hashed $host/\"
            done; done",
        cases: &[
            ["key: KEY1", "key: KEY2"],
            ["port: 2222", "port: 2200"],
["hash_known_hosts: false, port: 2222", "hash_known_hosts: false, port: 2200"],
            ["hash_known_hosts: false", "hash_known_hosts: true"],
            ["config: .ssh/other", "config: .ssh/other, key: KEY2"],
            ["key: KEY1", "ssh_known_hosts.absent name: NAME.example.test, user: NAME"],
        ],
    },
    Family {
        function: "mount.mounted",
        base: &["name: /srv/NAME", "device: NAME", "fstype: tmpfs", "mkmnt: true"],
        prepare: ":",
        look: "findmnt -rno FSTYPE,OPTIONS /srv/NAME; ls -d /srv/NAME
            for file in /etc/fstab /etc/fstab2; do findmnt -rnsF $file -o SOURCE,FSTYPE,OPTIONS,FREQ,PASSNO /srv/NAME; echo; done",
        cases: &[
            ["opts: noexec", "opts: [nodev, nosuid]"],
            ["opts: ro", "opts: rw"],
            ["opts: size=1M", "opts: size=2048k"],
            ["opts: noatime", "opts: relatime"],
            ["opts: mode=700", "opts: mode=750"],
            ["opts: nofail", "opts: [nofail, x-systemd.automount]"],
            ["dump: 1", "dump: 2"],
            ["pass_num: 2", "pass_num: 1"],
            ["persist: false", "persist: true"],
            ["mount: false", "mount: true"],
            ["mkmnt: false", "mkmnt: true"],
            ["config: /etc/fstab2", "config: /etc/fstab2, dump: 1"],
            ["dump: 1", "mount.unmounted name: /srv/NAME"],
            ["dump: 1", "mount.unmounted name: /srv/NAME, device: NAME, persist: true"],
        ],
    },
    Family {
        function: "mount.fstab_present",
        base: &["name: NAME", "fs_file: /srv/NAME", "fs_vfstype: tmpfs", "mount: false"],
        prepare: "mkdir /srv/NAME",
        look: "findmnt -rno FSTYPE /srv/NAME; findmnt -rns -o SOURCE,FSTYPE,OPTIONS,FREQ,PASSNO /srv/NAME",
        cases: &[
            ["fs_mntops: noexec", "fs_mntops: [nodev, size=1M]"],
            ["fs_freq: 1", "fs_freq: 2"],
            ["fs_passno: 2", "fs_passno: 1"],
            ["fs_vfstype: ramfs", "fs_vfstype: ext4"],
            ["mount: false", "mount: true"],
            ["fs_freq: 1", "mount.fstab_absent name: NAME, fs_file: /srv/NAME"],
        ],
    },
    Family {
        function: "alternatives.install",
        base: &["name: NAME", "link: /usr/local/bin/NAME", "path: /bin/true", "priority: 10"],
        prepare: ":",
        look: "update-alternatives --query NAME; readlink -e /usr/local/bin/NAME /usr/bin/NAME",
        cases: &[
            ["priority: 20", "priority: 5"],
            ["path: /bin/false, priority: 20", "path: /bin/echo, priority: 5"],
            ["link: /usr/bin/NAME", "link: /usr/bin/NAME, path: /bin/false"],
            ["path: /bin/false, priority: 5", "alternatives.set name: NAME, path: /bin/false"],
            ["path: /bin/false, priority: 20", "alternatives.remove name: NAME, path: /bin/false"],
            ["path: /bin/false, priority: 20", "alternatives.auto name: NAME"],
        ],
    },
    Family {
        function: "locale.present",
        base: &["name: C.UTF-8"],
        prepare: ":",
        look: "for name in $(locale -a); do echo $name $(LC_ALL=$name locale charmap); done; grep '^[a-z]' /etc/locale.gen | sort",
        cases: &[["name: nb_NO ISO-8859-1", "name: sv_SE.UTF-8"]],
    },
];

/// A state's function and its first value, and the words in `docs/coming-from-salt.md` that say why
/// the hosts differ.
const KNOWN_DIFFERENCES: &[(&str, &str)] = &[
    ("user.present gid: red, allow", "keeps the old primary group"),
    ("user.present password: $6$a$b, password_lock", "locks a password that it has just set"),
    ("user.present uid: 69999, unique: false", "`unique: false` also holds for a change"),
    ("ssh_known_hosts.present port:", "takes `port` with `hash_known_hosts`"),
    ("ssh_known_hosts.present hash_known_hosts: false, port", "hashes only its own line"),
    ("mount.fstab_present mount: false", "also mounts what fstab already lists"),
    ("alternatives.install priority:", "changes the `priority` or `link`"),
    ("alternatives.install link:", "changes the `priority` or `link`"),
];

struct Case {
    label: String,
    family: &'static Family,
    number: usize,
    steps: [&'static str; 4],
}

impl Case {
    fn fill(&self, text: &str) -> String {
        text.replace("NAME", &format!("case{}", self.number))
            .replace("NUM", &(1000 + self.number).to_string())
    }

    fn state(&self, step: usize) -> String {
        let own = self.steps[step];
        let other_function = own.split_once(' ').filter(|(word, _)| word.contains('.'));
        let is_given = |base: &str| {
            base.split_inclusive(':')
                .next()
                .is_some_and(|key| format!(", {own}").contains(&format!(", {key}")))
        };
        let base = self.family.base.iter().copied().filter(|it| !is_given(it));
        let arguments =
            base.chain([own]).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ");
        let (function, arguments) = other_function.unwrap_or((self.family.function, &arguments));
        self.fill(&format!("NAME: {{{function}: [{arguments}]}}\n"))
    }
}

/// Each pair twice: for something that exists, and for something that is made with it.
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for family in &FAMILIES {
        for [set, changed] in family.cases {
            for steps in [["", set, changed, ""], [set, changed, "", ""]] {
                let label = format!("{} {set} / {changed}", family.function);
                cases.push(Case { label, family, number: cases.len(), steps });
            }
        }
    }
    cases
}

#[test]
#[ignore = "run by tests/slow/system-states"]
fn the_hosts_agree() {
    let (fleet, project, cases) = (Fleet::start(2), project!(), cases());
    let keys = project.sh(
        "for n in 1 2; do ssh-keygen -q -t ed25519 -N '' -f id$n; cut -d' ' -f2 id$n.pub; done",
    );
    let (one, two) = keys.trim().split_once('\n').unwrap();
    let write = |name: &str, text: &str| {
        let text = text.replace("KEY1", one).replace("KEY2", two);
        project.write(&format!("states/{name}"), &text);
        fleet.write("node1", &format!("/srv/salt/{name}"), text);
    };
    write("one.pub", "ssh-ed25519 KEY1 from-file\n");
    write("two.pub", "ssh-ed25519 KEY1 first\nno-pty ssh-ed25519 KEY2 second\n");
    let on_both = |script: &str| {
        ["node1", "node2"].map(|host| {
            fleet.write(host, "/tmp/script", script);
            fleet.sh(host, "sh /tmp/script 2>/dev/null || :")
        })
    };
    on_both("groupadd -g 4001 red; groupadd -g 4002 blue; : >/etc/fstab; : >/etc/fstab2");
    on_both(&cases.iter().map(|it| it.fill(it.family.prepare) + "\n").collect::<String>());
    let look: String =
        cases.iter().map(|it| it.fill(&format!("({}); echo @@\n", it.family.look))).collect();
    let salt =
        format!("{} --local --out json state.apply main", tool("salt", "salt-call").display());

    let mut differences = BTreeMap::<_, String>::new();
    for step in 0..4 {
        write("main.sls", &cases.iter().map(|it| it.state(step)).collect::<String>());
        let said = fleet.exec("node1", &salt);
        let result: serde_json::Value = said.json();
        let theirs = result["local"].as_object().unwrap_or_else(|| panic!("{result}"));
        let ours = fleet.run(&project, &["apply", "main", "--target", "node2", "--format", "json"]);
        assert_eq!(
            (theirs.len(), ours.states().len()),
            (cases.len(), cases.len()),
            "{}",
            ours.stdout
        );
        let [salt_left, saltern_left] = on_both(&look);
        for (case, left) in cases.iter().zip(salt_left.split("@@").zip(saltern_left.split("@@"))) {
            if left.0 != left.1 {
                let id = case.fill("NAME");
                let theirs = theirs.values().find(|it| it["__id__"] == id).unwrap();
                let said = format!(
                    "  step {step}: {}    Salt    {:?} {:.200}\n    saltern {:?} {}\n",
                    case.state(step),
                    left.0,
                    theirs["comment"].to_string(),
                    left.1,
                    ours.state(&id)["comment"]
                );
                *differences.entry(case.label.as_str()).or_default() += &said;
            }
        }
    }
    let labels: BTreeSet<_> = cases.iter().map(|it| &it.label).collect();
    println!("the hosts differ in {} of {} cases", differences.len(), labels.len());
    let docs = std::fs::read_to_string(format!("{REPOSITORY}/docs/coming-from-salt.md")).unwrap();
    for (start, words) in KNOWN_DIFFERENCES {
        assert!(docs.contains(words), "the docs do not say: {words}");
        assert!(
            differences.extract_if(.., |label, _| label.starts_with(start)).count() > 0,
            "{start} no longer differs"
        );
    }
    let unknown: String =
        differences.iter().map(|(label, said)| format!("{label}\n{said}")).collect();
    assert!(unknown.is_empty(), "{unknown}");
}
