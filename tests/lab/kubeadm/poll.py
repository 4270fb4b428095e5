#!/usr/bin/env python3
"""Watches the lab's workload from `control` until SIGTERM, then prints what it saw as JSON.

    poll.py DIR HOST...

It asks the Service for a page ten times a second, through the first of these hosts that is up. Twice a second it asks the
first host's API server, when that answers, how many replicas are ready and not being deleted.
"""

import base64
import json
import re
import signal
import ssl
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

stop = threading.Event()


def get(connection: HTTPConnection, path: str) -> bytes:
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise HTTPException(f"status {response.status}")
        return response.read()
    finally:
        connection.close()


def poll_service() -> dict[str, object]:
    requests, failures = 0, []
    while not stop.wait(0.1):
        requests += 1
        for host in sys.argv[2:]:
            try:
                get(HTTPConnection(host, 30080, timeout=5), "/")
                break
            except (OSError, HTTPException) as error:
                if host == sys.argv[-1]:
                    failures.append(f"{time.strftime('%T')} {error!r}")
    return {"requests": requests, "failures": failures}


def credentials(kubeconfig: Path) -> ssl.SSLContext:
    found = re.findall(r"([\w-]+)-data: (\S+)", kubeconfig.read_text())
    pem = {name: base64.b64decode(data).decode() for name, data in found}
    context = ssl.create_default_context(cadata=pem["certificate-authority"])
    with tempfile.NamedTemporaryFile("w") as file:
        print(pem["client-certificate"], pem["client-key"], sep="\n", file=file, flush=True)
        context.load_cert_chain(file.name)
    return context


def poll_replicas(context: ssl.SSLContext) -> dict[str, object]:
    counts = []
    while not stop.wait(0.5):
        try:
            api = HTTPSConnection(sys.argv[2], 6443, timeout=2, context=context)
            pods = json.loads(get(api, "/api/v1/namespaces/default/pods?labelSelector=app%3Dweb"))["items"]
        except (OSError, HTTPException):
            continue
        staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
        conditions = (condition for pod in staying for condition in pod["status"].get("conditions", []))
        counts.append(sum((each["type"], each["status"]) == ("Ready", "True") for each in conditions))
    return {"counts": len(counts), "fewest_ready": min(counts, default=0)}


if __name__ == "__main__":
    tls = credentials(Path(sys.argv[1]) / "kubeconfig")
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: stop.set())
    with ThreadPoolExecutor() as pool:
        service, replicas = pool.submit(poll_service), pool.submit(poll_replicas, tls)
        print(json.dumps(service.result() | replicas.result()))
