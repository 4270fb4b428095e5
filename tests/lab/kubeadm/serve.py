#!/usr/bin/env python3
"""Serves the lab's apt repositories, its programs as dl.k8s.io does, and its images as a registry that can only be pulled from.

    serve.py CACHE ADDRESS PORT
"""

import hashlib
import re
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

IMAGE = re.compile(r"/v2/((?:[a-z-]+/)+)(manifests|blobs)/(\w[\w.:-]*)(?:\?.*)?")
PROGRAM = re.compile(r"/release/v([\d.]+)/bin/linux/\w+/(kube\w+)(\.sha256)?")
CACHE = Path(sys.argv[1])


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        match = PROGRAM.fullmatch(self.path)
        if match and match[3]:
            self.answer(hashlib.sha256(Path(self.translate_path(self.path)).read_bytes()).hexdigest())
        elif self.path == "/v2/":
            self.answer("{}")
        else:
            super().do_GET()

    def answer(self, text: str) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def translate_path(self, path: str) -> str:
        if match := PROGRAM.fullmatch(path):
            return str(CACHE / "cluster-offline" / match[1] / match[2])
        if not (match := IMAGE.fullmatch(path)):
            return super().translate_path(path)
        name, _, reference = match.groups()
        folder = "blobs" if reference.startswith("sha256:") else f"manifests/{name}"
        return str(CACHE / "cluster-registry" / folder / reference)

    def manifest(self) -> Path | None:
        path = Path(self.translate_path(self.path))
        return path if "/manifests/" in self.path and path.is_file() else None

    def guess_type(self, path: object) -> str:
        return "application/vnd.oci.image.manifest.v1+json" if self.manifest() else "application/octet-stream"

    def end_headers(self) -> None:
        if manifest := self.manifest():
            self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(manifest.read_bytes()).hexdigest()}")
        super().end_headers()


if __name__ == "__main__":
    handler = partial(Handler, directory=str(CACHE / "cluster-apt"))
    ThreadingHTTPServer((sys.argv[2], int(sys.argv[3])), handler).serve_forever()
