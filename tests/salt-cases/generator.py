"""Random playbooks about order and requisites. A seed always gives the same ones."""

import json
import random
from dataclasses import dataclass, field
from typing import Any

FUNCTIONS = {
    "test.succeed_with_changes": 6,
    "test.succeed_without_changes": 5,
    "test.fail_with_changes": 1,
    "test.fail_without_changes": 2,
    "cmd.run true": 2,
    "cmd.run false": 1,
    "cmd.wait true": 2,
    "cmd.wait false": 1,
    "file.exists /": 1,
}
# Around a `prereq`, saltern differs from Salt on purpose where the preceding state fails, or a
# target fails its prediction or has requisites that matter. Those are not generated.
ROLES = {
    "any": list(FUNCTIONS),
    "precedes": ["test.succeed_with_changes", "test.succeed_without_changes", "cmd.run true"],
    "target": ["test.succeed_with_changes", "test.succeed_without_changes", "cmd.run false"],
    "ends a chain": ["test.succeed_with_changes", "cmd.run true"],
}
# The requisites for which Salt has an `_in` form, and those for which it has none.
TURNABLE = ["require", "require", "watch", "onchanges", "onfail", "listen"]
ONE_WAY = ["require_any", "watch_any", "onchanges_any", "onfail_any"]
ORDERS: list[int | str] = ["first", "last", 1, 2, 2, 30, 20000, -1]


@dataclass
class State:
    id: str
    function: str
    sure: bool  # It cannot fail.
    args: dict[str, Any] = field(default_factory=dict)
    ceiling: int = 0  # How many of its group's first states it may wait for.
    precedes: bool = False
    is_target: bool = False

    @property
    def module(self) -> str:
        return self.function.partition(".")[0]

    def add(self, key: str, entry: object) -> None:
        self.args.setdefault(key, []).append(entry)

    def sls(self) -> str:
        lines = [f"{self.id}:", f"  {self.function}:{'' if self.args else ' []'}"]
        lines += [f"    - {key}: {json.dumps(value)}" for key, value in self.args.items()]
        return "\n".join(lines) + "\n"


def new_state(rng: random.Random, state_id: str, role: str) -> State:
    functions = ROLES[role]
    (function,) = rng.choices(functions, [FUNCTIONS[name] for name in functions])
    function, _, argument = function.partition(" ")
    state = State(state_id, function, sure="fail" not in function and argument in ("", "true", "/"))
    if argument:
        state.args["name"] = f"{argument} {state_id}" if state.module == "cmd" else argument
    elif rng.random() < 0.15:
        state.args["names"] = [f"{state_id}-{letter}" for letter in rng.sample("abc", 2)]
    elif rng.random() < 0.2:
        state.args["name"] = f"{rng.choice('xz')}-{state_id}"
    return state


def link(rng: random.Random, owner: State, key: str, target: State) -> None:
    """Give `owner` the requisite `key` on `target`, in one of the ways to write that."""
    if key in [*TURNABLE, "prereq"] and rng.random() < 0.3:
        target.add(f"{key}_in", {owner.module: owner.id})
        return
    forms: list[object] = [{target.module: target.id}, target.id]
    if target.module == "test" and "name" in target.args:
        forms.append({"test": target.args["name"]})
    if key not in ("listen", "prereq"):
        forms.append({target.module: f"{target.id}*"})
        forms += [{"test": name} for name in target.args.get("names", [])]
    owner.add(key, rng.choice(forms))


def with_prereqs(rng: random.Random, prefix: str) -> list[State]:
    """New states, some of them tied by `prereq` to the one or two that follow."""
    count = rng.randint(2, 7)
    pairs = [
        (rank, later)
        for rank in range(count)
        if rng.random() < 0.15
        for later in range(rank + 1, min(count, rank + rng.choice([2, 2, 3])))
    ]
    # Salt can run a target too early when two paths of `prereq` lead to it.
    pairs = [(a, b) for a, b in pairs if not {(a, a + 1), (a + 1, b)} <= set(pairs)]
    targets = {later for _, later in pairs}
    roles = dict.fromkeys(targets, "target") | {rank: "precedes" for rank, _ in pairs}
    roles |= {later: "ends a chain" for rank, later in pairs if rank in targets}
    states = [new_state(rng, f"{prefix}_{'abcdefg'[n]}", roles.get(n, "any")) for n in range(count)]
    for rank, state in enumerate(states):
        state.ceiling = rank
    for rank, later in pairs:
        link(rng, states[rank], "prereq", states[later])
        states[later].ceiling = min(states[later].ceiling, states[rank].ceiling)
        states[rank].precedes = states[later].is_target = True
    return states


def add_requisite(rng: random.Random, state: State, key: str, earlier: list[State]) -> None:
    if state.is_target or state.precedes:
        earlier = [other for other in earlier if other.sure]
    if state.is_target and key not in ("require_any", "listen"):
        key = "require"
    # On purpose, saltern lets no watch action hide a failure, nor fails a listener that has none.
    if "watch" in key and state.function == "test.fail_without_changes":
        return
    if key == "listen" and state.module == "file":
        return
    for target in rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 2, 3]))):
        link(rng, state, key, target)
        state.sure &= target.sure


def group(rng: random.Random, prefix: str) -> list[State]:
    """A few states that refer only to each other, without a cycle."""
    states = with_prereqs(rng, prefix)
    # Salt cannot run a state before the targets of its `onfail_all`, so those stay in order.
    in_order = rng.random() < 0.25
    keys = TURNABLE + ONE_WAY + ["onfail_all"] * 2 * in_order
    for state in states:
        for key in rng.choices(keys, k=rng.choice([0, 1, 1, 1, 2, 3])):
            add_requisite(rng, state, key, states[: state.ceiling])
        if not in_order and rng.random() < 0.2:
            state.args["order"] = rng.choice(ORDERS)
    if not in_order:
        rng.shuffle(states)
    return states


def playbook(seed: int, groups: int) -> dict[str, str]:
    """The SLS text of each group, by the prefix of its ids. Salt is slow to start, so one
    playbook carries many."""
    rng = random.Random(seed)
    made = {f"g{number:02}": group(rng, f"g{number:02}") for number in range(groups)}
    if rng.random() < 0.25:
        for state in list(made.values())[-1]:
            state.args["failhard"] = True
    return {prefix: "".join(state.sls() for state in states) for prefix, states in made.items()}
