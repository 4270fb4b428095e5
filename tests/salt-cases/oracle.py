"""Answers requests with real Salt. Runs under the Salt venv's Python; see saltcases.Salt.

One JSON request per line on stdin, one JSON reply per line on stdout. Each request is served by
a forked child, so no Salt state outlives it. Salt's grain modules are never run: the grains come
from a file, so nothing looks up DNS names or cloud metadata.
"""

# mypy: disable-error-code="import-not-found"
import copy
import json
import logging
import os
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import Any

import salt.config
import salt.loader
import salt.minion
import salt.state
import salt.utils.yaml

FIRST_AUTOMATIC_ORDER = 10000
INTERNALS = {"state", "fun", "name", "order", "prerequired"}

Json = dict[str, Any]


def keep_written_order() -> None:
    """Note the `order` an author wrote before Salt overwrites it with a sort key."""
    order_chunks = salt.state.State.order_chunks

    def noting(self: Any, chunks: list[Json]) -> Any:
        for chunk in chunks:
            order = chunk.get("order", FIRST_AUTOMATIC_ORDER)
            if not isinstance(order, int) or order < FIRST_AUTOMATIC_ORDER:
                chunk["__written_order__"] = order
        return order_chunks(self, chunks)

    salt.state.State.order_chunks = noting


def functions(request: Json, home: str) -> Any:
    """The execution functions of a masterless minion that lives under `home`."""
    grains = json.loads(Path(request["grains"]).read_text())
    salt.loader.grains = lambda *_args, **_kwargs: copy.deepcopy(grains)
    roots = [request["states"]]
    if request["sls"]:
        # A top file of one line, because state.show_low_sls skips extend, exclude and *_in.
        roots.insert(0, tempfile.mkdtemp(dir=home))
        Path(roots[0], "top.sls").write_text(f"base: {{'*': [{request['sls']}]}}\n")
    config = Path(home, "minion")
    settings: Json = {
        "id": grains["id"],
        "root_dir": home,
        "file_client": "local",
        "file_roots": {"base": roots},
        "pillar_roots": {"base": [request["pillar_root"]] if request["pillar_root"] else []},
        "enable_fqdns_grains": False,
        "metadata_server_grains": False,
        "state_events": False,
        # The older x509 module needs M2Crypto.
        "features": {"x509_v2": True},
    }
    master = Path(request["states"]).with_name("master")
    for key, value in (salt.utils.yaml.safe_load(master.read_text()) if master.exists() else {}).items():
        if key.endswith("_roots"):
            value = settings[key] | {name: [str(master.parent / it) for it in paths] for name, paths in value.items()}
        settings[key] = value
    config.write_text(json.dumps(settings))
    opts = salt.config.minion_config(str(config))
    opts["__cli"] = "salt-call"
    Path(opts["cachedir"], "proc").mkdir(parents=True)
    return salt.minion.SMinion(opts).functions


def compiled(chunk: Json) -> Json:
    args = {k: v for k, v in chunk.items() if k not in INTERNALS and not k.startswith("__")}
    if "__written_order__" in chunk:
        args["order"] = chunk["__written_order__"]
    return {
        "id": chunk["__id__"],
        "sls": chunk["__sls__"],
        "function": f"{chunk['state']}.{chunk['fun']}",
        "name": chunk["name"],
        "args": args,
    }


def applied(tag: str, outcome: Json) -> Json:
    module, state_id, name, function = tag.split("_|-")
    return {
        "id": state_id,
        "sls": outcome.get("__sls__"),
        "function": f"{module}.{function}",
        "name": name,
        "result": outcome["result"],
        "changed": outcome["result"] is None or bool(outcome["changes"]),
        "comment": outcome["comment"],
        "changes": outcome["changes"],
    }


def folded(states: list[Json]) -> list[Json]:
    """An x509 state reports the `file.managed` that it uses as a state of its own."""
    kept: list[Json] = []
    for state in states:
        if kept and kept[-1]["function"].startswith("x509.") and all(kept[-1][key] == state[key] for key in ("id", "name")):
            kept[-1]["changed"] |= state["changed"]
        else:
            kept.append(state)
    return kept


def answer(request: Json, home: str) -> Json:
    call, sls, pillar = functions(request, home), request["sls"], request["pillar"]
    if request["action"] == "show":
        keep_written_order()
        reply = call["state.show_lowstate"](pillar=pillar)
        if isinstance(reply, list) and all(isinstance(chunk, dict) for chunk in reply):
            return {"error": None, "states": [compiled(chunk) for chunk in reply]}
    else:
        reply = call["state.apply"](sls, pillar=pillar, test=request["action"] == "dry_run")
        if isinstance(reply, dict):
            tags = sorted(reply, key=lambda tag: reply[tag]["__run_num__"])
            return {"error": None, "states": folded([applied(tag, reply[tag]) for tag in tags])}
    return {"error": str(reply), "states": []}


def main() -> None:
    logging.disable(logging.CRITICAL)
    warnings.showwarning = lambda *_args, **_kwargs: None
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        with tempfile.TemporaryDirectory() as home:
            if os.fork() == 0:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                try:
                    reply = json.dumps(answer(json.loads(line), home), default=str)
                except Exception:  # noqa: BLE001 (the caller gets the traceback)
                    reply = json.dumps({"crash": traceback.format_exc()})
                print(reply, file=replies, flush=True)
                os._exit(0)
            if os.wait()[1] != 0:
                print(json.dumps({"crash": "Salt died"}), file=replies, flush=True)


if __name__ == "__main__":
    main()
