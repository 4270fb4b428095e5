//! An apply meets a fault at each of its writes. No old data may be gone before its replacement
//! stands, and one more apply must leave just what an undisturbed one does.

use saltern_testkit::{Running, wait_until};

use crate::one_host::OneHost;
use crate::packages::{APT_REPOSITORY, with_repositories};

/// As the script `fault` knows them.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Error,
    FullDisk,
    RunnerKilled,
    LinkCut,
    /// The apply's processes on the host get no time to clean up.
    HostCrash,
}

const FAULTS: [Fault; 5] =
    [Fault::Error, Fault::FullDisk, Fault::RunnerKilled, Fault::LinkCut, Fault::HostCrash];

const UNIT: &str = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=/bin/sleep infinity
ExecStartPre=/bin/sh -c 'cd /srv/app; { /bin/cat app.conf releases/release/run; dpkg-query -W alpha; } >/run/loaded'\n";

const PREPARE: &str =
    "cd /srv; mkdir -p release/lib; echo new-run >release/run; echo new-lib >release/lib/a
tar -czf release.tgz release; sha256sum release.tgz >release.sha256; rm -r release
chmod +x /usr/local/lib/fault; echo /usr/local/bin/postinst >/run/postinst
for name in apt-get chmod chown cp dd dpkg ln mkdir mktemp mv postinst rm systemctl tar; do
    ln -s ../lib/fault /usr/local/bin/$name
done";

const RESET: &str = "PATH=/usr/sbin:/usr/bin:/sbin
rm -rf /srv/app /home/data /home/.saltern* /var/lib/saltern /root/.local /run/sweep
mkdir -p /run/sweep /srv/app; cd /srv/app; mkdir -p static releases/release data/deep
echo old-conf >app.conf; echo old-note >notes; echo old-page >static/page; echo old-stray >static/stray
echo old-run >releases/release/run; echo old-lib >releases/release/lib; ln -s elsewhere current
echo old-rows >data/rows; echo old-deep >data/deep/rows
dpkg -i /srv/deb/alpha_1.0-1_all.deb; systemctl restart app";

/// The apply's processes, and a package transaction that has outlived them.
const SETTLE: &str = "while pgrep -f '^(/bin/)?sh( |$)|^apt-get|^/usr/bin/(apt-get|dpkg)' | grep -qvx $$; do sleep 0.05; done
PATH=/usr/bin; rm -f /run/sweep/plan /var/filler";

const FILES: &str = "grep -r '' /srv/app /home --exclude-dir=admin | sort";

const STATE: &str = "find /srv/app /home -name admin -prune -o -printf '%p %y %m %u %l\\n' | sort
dpkg-query -W -f '${Version} ${Status}\\n' alpha; dpkg --audit; systemctl is-active app || :; cat /run/loaded
ls /var/lib/saltern/pending 2>/dev/null || :";

/// Each old text, and what must stand before it may go.
const REPLACEMENTS: [(&str, &[&str]); 7] = [
    ("app.conf:old-conf", &["/srv/app/app.conf:new-conf"]),
    ("notes:old-note", &["never"]),
    ("page:old-page", &["/srv/app/static/page:new-page"]),
    (
        "run:old-run",
        &["/srv/app/releases/release/run:new-run", "/srv/app/releases/release/lib/a:new-lib"],
    ),
    (
        "lib:old-lib",
        &["/srv/app/releases/release/run:new-run", "/srv/app/releases/release/lib/a:new-lib"],
    ),
    ("/srv/app/data/rows:old-rows", &["/home/data/rows:old-rows", "/home/data/deep/rows:old-deep"]),
    (
        "/srv/app/data/deep/rows:old-deep",
        &["/home/data/rows:old-rows", "/home/data/deep/rows:old-deep"],
    ),
];

struct Sweep {
    host: OneHost,
    writes: usize,
    undisturbed: String,
}

impl Sweep {
    fn new() -> Self {
        let host = with_repositories(OneHost::with_systemd(), "apt");
        host.apply(APT_REPOSITORY).exits(0);
        host.fleet.write("node1", "/etc/systemd/system/app.service", UNIT);
        host.fleet.write("node1", "/usr/local/lib/fault", include_str!("fault"));
        host.project.write("states/static/page", "new-page\n");
        host.sh(PREPARE);
        host.sh(&format!("{RESET}; echo 0 None >/run/sweep/plan"));
        host.apply(include_str!("main.sls")).exits(0);
        let writes = host.sh("wc -l </run/sweep/calls").parse().unwrap();
        let undisturbed = host.sh(&format!("{SETTLE}\n{FILES}\n{STATE}"));
        assert!(undisturbed.ends_with("active\nnew-conf\nnew-run\nalpha\t1.1-1"), "{undisturbed}");
        Self { host, writes, undisturbed }
    }

    /// What went wrong, if anything.
    fn check(&self, fault: Fault, write: usize) -> Option<String> {
        let host = &self.host;
        host.sh(&format!("{RESET}; echo {write} {fault:?} >/run/sweep/plan"));
        let mut running =
            Running::start(&mut host.fleet.command(&host.project, &["apply", "main"]));
        if fault == Fault::RunnerKilled {
            let is_reached =
                || host.fleet.exec("node1", "test -e /run/sweep/reached").status == Some(0);
            wait_until("the write", || is_reached() || running.has_ended());
            running.signal("KILL");
            host.sh(": >/run/sweep/killed");
        }
        let first = running.finish();
        let files = host.sh(&format!("{SETTLE}\n{FILES}"));
        let place = format!("{fault:?} at write {write}, `{}`", host.sh("cat /run/sweep/reached"));
        let is_lost = |(old, new): &&(&str, &[&str])| {
            !files.contains(old) && !new.iter().all(|it| files.contains(it))
        };
        if let Some((old, _)) = REPLACEMENTS.iter().find(is_lost) {
            return Some(format!("{place}: {old} is lost\n{files}"));
        }
        let is_owned_up =
            |it: &String| it.contains(".watch.") && first.stdout.contains("may react once more");
        if first.status == Some(0) && !self.differences(true).iter().all(is_owned_up) {
            return Some(format!(
                "{place}: exit 0 with {:?}\n{}",
                self.differences(true),
                first.output()
            ));
        }
        let second = host.apply(include_str!("main.sls"));
        // Nothing can remove its temporary file if it is killed, or if `rm` is what fails.
        let differences = self.differences(
            fault == Fault::HostCrash || (fault == Fault::Error && place.contains("`rm ")),
        );
        let failures: Vec<_> = second
            .states()
            .into_iter()
            .filter(|it| it["result"] == false)
            .map(|it| it["comment"].clone())
            .collect();
        (second.status != Some(0) || !differences.is_empty())
            .then(|| format!("{place}: the next apply left {differences:?} {failures:?}"))
    }

    fn differences(&self, allows_temporary_files: bool) -> Vec<String> {
        let now = self.host.sh(&format!("{FILES}\n{STATE}"));
        let only_in = |sign: char, one: &str, other: &str| {
            let lines = one.lines().filter(|line| !other.lines().any(|it| it == *line));
            lines.map(|line| format!("{sign}{line}")).collect::<Vec<_>>()
        };
        let all =
            [only_in('+', &now, &self.undisturbed), only_in('-', &self.undisturbed, &now)].concat();
        all.into_iter().filter(|it| !(allows_temporary_files && it.contains("/.saltern"))).collect()
    }

    fn run(&self, cases: impl Iterator<Item = (Fault, usize)>) {
        let results: Vec<_> = cases.map(|(fault, write)| self.check(fault, write)).collect();
        let failures: Vec<_> = results.iter().flatten().cloned().collect();
        println!(
            "{} of {} interrupted applies failed; there are {} writes",
            failures.len(),
            results.len(),
            self.writes
        );
        assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    }
}

#[test]
fn at_some_writes() {
    let seed = std::env::var("SALTERN_SEED").map_or(1, |it| it.parse().unwrap());
    let (sweep, mut random) = (Sweep::new(), fastrand::Rng::with_seed(seed));
    sweep.run(
        FAULTS.into_iter().cycle().take(10).map(|fault| (fault, random.usize(1..=sweep.writes))),
    );
}

macro_rules! at_every_write {
    ($($name:ident: $fault:ident),*) => {$(
        #[test]
        #[ignore = "slow"]
        fn $name() {
            let sweep = Sweep::new();
            sweep.run((1..=sweep.writes).map(|write| (Fault::$fault, write)));
        }
    )*};
}

at_every_write!(an_error: Error, a_full_disk: FullDisk, a_killed_runner: RunnerKilled, a_cut_link: LinkCut, a_crash: HostCrash);
