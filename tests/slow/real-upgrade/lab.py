"""A cluster from tests/lab/cluster, and saltern run against it as by an admin with nothing but logins."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[2] / "lab"
CACHE = Path(os.environ.get("SALTERN_LAB_CACHE", "/var/cache/saltern-lab"))

# What an upgrade could write on a host, or restart.
HOST_STATE = """
find /etc /usr/bin /usr/local/bin /usr/lib/systemd/system /root /tmp /var/tmp /var/cache/apt /var/lib/apt \
    /var/lib/dpkg/status /var/lib/saltern /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env \
    -path /tmp -o -path /var/tmp -o -printf '%p %T@\\n' 2>/dev/null
ctr -n k8s.io images list -q
ctr -n k8s.io tasks list | awk '$3 == "RUNNING" { print $1 }'
systemctl show kubelet containerd --property InvocationID
"""


class Failure(Exception):
    pass


def say(text: str) -> None:
    print(time.strftime("%T"), text, flush=True)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: expected {wanted!r}, found {found!r}")


def expect_in(text: str, *parts: str) -> None:
    expect("missing from the output", [part for part in parts if part not in text], [])


def wait_until(what: str, holds: Callable[[], object], seconds: int = 300) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise Failure(f"gave up after {seconds}s on {what}")
        time.sleep(1)


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        raise Failure(f"{shlex.join(map(str, command))} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except Failure:
        return False
    return True


class Runner:
    """One saltern process, with an empty home folder and an empty project."""

    def __init__(self, lab: "Lab", line: str) -> None:
        say(f"$ saltern {line}")
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%H%M%S-"), dir=lab.results))
        self.home, self.log = folder / "home", folder / "output"
        self.home.mkdir()
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "KUBECONFIG": str(lab.kubeconfig)}
        command = [*lab.on("control"), str(lab.saltern), *shlex.split(line), "--ssh-config", f"{lab.folder}/ssh_config"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=lab.project, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        lab.runners.append(self)

    def failure(self, what: str) -> Failure:
        return Failure(f"saltern {what}; it printed:\n{self.log.read_text()}")

    def exits(self, status: int) -> str:
        if self.process.wait(timeout=2400) != status:
            raise self.failure(f"exited with {self.process.returncode}, not {status}")
        return self.log.read_text()

    def kill_when(self, what: str, holds: Callable[[], object]) -> None:
        wait_until(what, lambda: self.process.poll() is not None or holds(), 900)
        if self.process.poll() is not None:
            raise self.failure(f"exited with {self.process.returncode} before {what}")
        self.kill()
        say(f"killed it during {what}")

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Lab:
    def __init__(self, folder: Path, saltern: Path, results: Path) -> None:
        self.folder, self.saltern, self.results = folder, saltern, results
        self.kubeconfig, self.project = folder / "kubeconfig", results / "project"
        self.project.mkdir(exist_ok=True)
        # A folder for 1.34 that takes the shipped one's place, and has no notes.
        self.without_notes = results / "without-notes"
        self.without_notes.mkdir(exist_ok=True)
        (self.without_notes / "release.yaml").write_text("extends: kubeadm\nversion: 1.34.x\nfrom: '>=1.33.0, <1.35.0'\n")
        self.runners: list[Runner] = []
        self.hosts = [f"node{k + 1}" for k in range(int((folder / "state/count").read_text()))]
        self.control_plane = [host for host in self.hosts if self.holds(host, "test -e /etc/kubernetes/admin.conf")]
        self.workers = self.hosts[len(self.control_plane) :]

    def on(self, host: str) -> list[str]:
        return [f"{SCRIPTS}/fleet", "exec", str(self.folder), host]

    def sh(self, host: str, script: str) -> str:
        return output(*self.on(host), "sh", "-c", script).strip()

    def holds(self, host: str, script: str) -> bool:
        return succeeds(lambda: self.sh(host, script))

    def kubectl(self, line: str) -> str:
        return output(SCRIPTS / "cluster", "kubectl", self.folder, *shlex.split(line))

    def get(self, what: str) -> Any:
        return json.loads(self.kubectl(f"get {what} --output json --request-timeout 5s"))

    def run(self, line: str) -> Runner:
        return Runner(self, line)

    def kill_runners(self) -> None:
        for runner in self.runners:
            runner.kill()

    def writes(self) -> list[Any]:
        """The audit events of all that saltern has tried to write to the API, in order."""
        logs = (self.sh(host, "cat /var/log/kubernetes/audit.log") for host in self.control_plane)
        events = (json.loads(line) for log in logs for line in log.splitlines())
        own = (event for event in events if not event.get("userAgent", "").startswith(("kubeadm", "kubectl")))
        own = (event for event in own if "dryRun=All" not in event["requestURI"])
        return sorted(own, key=lambda event: str(event["requestReceivedTimestamp"]))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Inside it, no runner writes to the API, to a host or to its own folders."""

        def state() -> set[str]:
            lines = {f"{host} {line}" for host in self.hosts for line in self.sh(host, HOST_STATE).splitlines()}
            return lines | {f"{event['auditID']} {event['verb']} {event['requestURI']}" for event in self.writes()}

        before, earlier = state(), len(self.runners)
        yield
        expect("changes", sorted(before ^ state()), [])
        folders = [self.project, *(runner.home for runner in self.runners[earlier:])]
        expect("the runner's files", [path for folder in folders for path in folder.iterdir()], [])

    @contextmanager
    def available(self, through: Sequence[str] = ("node1",), drains: bool = True) -> Iterator[None]:
        """Inside it, no request to the workload fails, and its budget holds."""
        command = [*self.on("control"), f"{SCRIPTS}/kubeadm/poll.py", str(self.folder), *through]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as poller:
            try:
                yield
            finally:
                poller.terminate()
                seen = json.loads(poller.communicate()[0] or "{}")
                say(f"the workload: {seen}")
        expect("failed requests", seen["failures"], [])
        # Of three. It falls to the budget's two, which also shows that the poller saw the drains.
        expect("the fewest ready replicas", seen["fewest_ready"], 2 if drains else 3)

    @contextmanager
    def offline(self) -> Iterator[None]:
        """Inside it, no host reaches the repositories or the registry."""
        rule = "INPUT --protocol tcp --dport 8080 --jump REJECT --reject-with tcp-reset"
        self.sh("control", f"iptables-legacy --append {rule}")
        try:
            yield
        finally:
            self.sh("control", f"iptables-legacy --delete {rule}")
