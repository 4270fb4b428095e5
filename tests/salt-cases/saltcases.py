"""What `record` and `run` share: laying out a case, calling Salt or the product, comparing."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

HERE = Path(__file__).resolve().parent
GRAINS = HERE / "grains.json"
ROOT = "<root>"
TIMEOUT_SECONDS = 120
REQUISITES = {
    "require", "require_any", "watch", "watch_any", "onchanges", "onchanges_any",
    "onfail", "onfail_any", "onfail_all", "prereq", "listen", "use",
}  # fmt: skip

Json = dict[str, Any]
Data = TypeVar("Data")


class Failure(Exception):
    """Salt or the product gave no usable answer."""


@dataclass(frozen=True)
class Playbook:
    """A playbook on disk. No `sls` means the top file; `root` is its scratch folder."""

    states: Path
    pillar_root: Path | None
    sls: str | None = None
    root: Path | None = None

    @property
    def pillar(self) -> Json:
        return {"root": str(self.root)} if self.root else {}

    def portable(self, value: Data) -> Data:
        """`value` with the scratch folder spelled <root>."""
        return json.loads(json.dumps(value).replace(str(self.root), ROOT)) if self.root else value

    def tree(self) -> Json:
        """Everything under the scratch folder, by relative path."""
        assert self.root
        entries: Json = {}
        for path in sorted(self.root.rglob("*")):
            mode = f"{stat.S_IMODE(path.lstat().st_mode):04o}"
            if path.is_symlink():
                entry = {"type": "link", "target": os.readlink(path)}
            elif path.is_dir():
                entry = {"type": "directory", "mode": mode}
            else:
                text = path.read_bytes().decode(errors="backslashreplace")
                entry = {"type": "file", "mode": mode, "text": text}
            entries[str(path.relative_to(self.root))] = entry
        return self.portable(entries)


def find_cases(folder: Path, glob: str = "*") -> list[Path]:
    return sorted(case for case in folder.glob(glob) if (case / "states").is_dir())


def copy_tree(source: Path, target: Path) -> None:
    """Copy with fixed modes (0755 and 0644), whatever modes the checkout has."""
    target.mkdir()
    for path in source.iterdir() if source.is_dir() else ():
        if path.is_dir():
            copy_tree(path, target / path.name)
        else:
            shutil.copyfile(path, target / path.name)


@contextmanager
def laid_out(case: Path) -> Iterator[Playbook]:
    """A temporary copy of a case, with a freshly seeded scratch folder."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="saltcase") as name:
        temp = Path(name).resolve()
        for source, target in ("states", "states"), ("pillar", "pillar"), ("seed", "root"):
            copy_tree(case / source, temp / target)
        copy_tree(case / "environments", temp / "environments")
        if (case / "master").exists():
            shutil.copyfile(case / "master", temp / "master")
        yield Playbook(
            states=temp / "states",
            pillar_root=temp / "pillar" if (case / "pillar").is_dir() else None,
            sls=None if (case / "states/top.sls").exists() else "main",
            root=temp / "root",
        )


class Salt:
    """Real Salt, behind oracle.py. Use it in a `with` block."""

    def __init__(self, venv: Path) -> None:
        self.process = subprocess.Popen(
            [venv.absolute() / "bin/python", "-B", HERE / "oracle.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=tempfile.gettempdir(),
            umask=0o022,
            env={**os.environ, "PYTHONHASHSEED": "0"},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def call(self, action: str, book: Playbook) -> Json:
        """{"error", "states"} for the action "show", "dry_run" or "apply"."""
        assert self.process.stdin and self.process.stdout
        request = {"action": action, "grains": GRAINS, "pillar": book.pillar, **vars(book)}
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        reply: Json = json.loads(self.process.stdout.readline() or '{"crash": "Salt did not start"}')
        if "crash" in reply:
            raise Failure(reply["crash"])
        return book.portable(reply)


class Product:
    """The binary under test, behind its command-line contract."""

    COMMANDS: ClassVar = {
        "show": ["show", "states"],
        "dry_run": ["apply", "--dry-run"],
        "apply": ["apply"],
        "observe": ["facts", "save", "FACTS", "--observe"],
        "offline": ["apply", "--dry-run", "--offline", "--facts", "FACTS"],
    }

    def __init__(self, binary: str) -> None:
        found = shutil.which(binary)
        if not found:
            raise SystemExit(f"{binary}: not an executable")
        self.binary = os.path.abspath(found)
        self.state_home = tempfile.TemporaryDirectory()

    def invoke(self, action: str, book: Playbook) -> subprocess.CompletedProcess[str]:
        words = [word.replace("FACTS", f"{self.state_home.name}/facts") for word in self.COMMANDS[action]]
        command = [self.binary, *words, *([book.sls] if book.sls else []), "--local"]
        command += ["--states", str(book.states)]
        if book.pillar_root:
            command += ["--pillar-root", str(book.pillar_root)]
        command += ["--pillar", json.dumps(book.pillar), "--grains", str(GRAINS), "--format", "json"]
        try:
            return subprocess.run(
                command,
                check=False,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                cwd=book.states.parent,
                env={**os.environ, "XDG_STATE_HOME": self.state_home.name},
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"{action}: no answer in {TIMEOUT_SECONDS} seconds") from None

    def states(self, action: str, book: Playbook) -> list[Json]:
        """The states the product reports, once its output is known to keep the contract."""
        done = self.invoke(action, book)
        fields = {"id", "sls", "function", "name"}
        fields |= {"args"} if action == "show" else {"result", "changed", "comment", "changes"}
        try:
            report = json.loads(done.stdout)
            (host,) = report["hosts"].values()
            version, ok, error = report["format"], report["ok"], host["error"]
            states: list[Json] = host["states"]
            missing = {field for state in states for field in fields - state.keys()}
        except (ValueError, KeyError, TypeError, AttributeError):
            output = brief(done.stdout or done.stderr)
            raise Failure(f"{action}: exit {done.returncode}, no report: {output}") from None
        if error is not None:
            raise Failure(f"{action}: exit {done.returncode}: {brief(report.get('diagnostics', error))}")
        if version != 1:
            raise Failure(f"{action}: format is {brief(version)}, not 1")
        if missing:
            raise Failure(f"{action}: states lack {', '.join(sorted(missing))}")
        if action == "show" and not all(isinstance(state["args"], dict) for state in states):
            raise Failure("show: args is not a map")
        failed = any(state.get("result") is False for state in states)
        if done.returncode != int(failed) or ok is not (not failed):
            wanted = f"exit {int(failed)} and ok {brief(not failed)}"
            raise Failure(f"{action}: expected {wanted}, got {done.returncode} and {brief(ok)}")
        return book.portable(states)


def canonical(value: Any) -> str:
    """Text that is equal for equal JSON values; unlike ==, it tells true from 1."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def brief(value: Any) -> str:
    text = canonical(value)
    return text if len(text) <= 300 else text[:300] + "..."


def outcomes(states: list[Json]) -> list[Json]:
    return [{key: state[key] for key in ("id", "name", "result", "changed")} for state in states]


def differences(where: str, expected: Any, actual: Any) -> Iterator[str]:
    """One line for each place where two JSON values differ."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in {**expected, **actual}:
            if key not in actual:
                yield f"{where}[{brief(key)}]: missing, expected {brief(expected[key])}"
            elif key not in expected:
                yield f"{where}[{brief(key)}]: unexpected {brief(actual[key])}"
            else:
                yield from differences(f"{where}[{brief(key)}]", expected[key], actual[key])
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (one, other) in enumerate(zip(expected, actual, strict=True)):
            yield from differences(f"{where}[{index}]", one, other)
    elif canonical(expected) != canonical(actual):
        yield f"{where}: expected {brief(expected)}, got {brief(actual)}"


def label(state: Json) -> str:
    return f"{state['function']} {state['id']} ({state['name']})"


def targets(requisite: Any, states: list[Json]) -> list[Json]:
    """The states that one entry of a requisite list names."""
    pairs = requisite.items() if isinstance(requisite, dict) else [("id", requisite)]

    def named(state: Json, kind: str, pattern: str) -> bool:
        if kind == "sls":
            return fnmatchcase(state["sls"], pattern)
        return kind in ("id", state["function"].partition(".")[0]) and any(
            text == pattern or fnmatchcase(text, pattern)
            for text in (str(state["id"]), str(state["name"]))
        )

    return [s for s in states if any(named(s, kind, str(pattern)) for kind, pattern in pairs)]


def normalised(states: list[Json], inherit: bool = False) -> Json:
    """States by label, each requisite resolved to the set of states it names.

    `x_in` becomes `x` on the other state. `use` is dropped; with `inherit`, the arguments it
    lends are filled in first.
    """
    plain = {
        label(state): {
            key: value
            for key, value in state["args"].items()
            if key.removesuffix("_in") not in REQUISITES
        }
        for state in states
    }
    links: dict[str, dict[str, set[str]]] = {name: {} for name in plain}
    for state in states:
        for key, entries in state["args"].items():
            kind = key.removesuffix("_in")
            if kind not in REQUISITES or not entries:
                continue
            for entry in entries if isinstance(entries, list) else [entries]:
                others = [label(other) for other in targets(entry, states)]
                if not others:
                    links[label(state)].setdefault(key, set()).add(canonical(entry))
                for other in others:
                    owner, target = (label(state), other) if key == kind else (other, label(state))
                    links[owner].setdefault(kind, set()).add(target)
    counts = Counter(label(state) for state in states)
    result: Json = {}
    for state in states:
        name = label(state)
        args = plain[name]
        for lender in sorted(links[name].get("use", ())) if inherit else ():
            args = {k: v for k, v in plain.get(lender, {}).items() if k != "order"} | args
        requisites = {kind: sorted(found) for kind, found in links[name].items() if kind != "use"}
        result[name] = {"sls": state["sls"], "count": counts[name], "args": args | requisites}
    return result


def compile_differences(expected: list[Json], actual: list[Json]) -> list[str]:
    """How two compiled playbooks differ. `actual` may have applied `use` or left it as written."""
    wanted = normalised(expected)
    attempts = (differences("states", wanted, normalised(actual, flag)) for flag in (False, True))
    return min(map(list, attempts), key=len)
