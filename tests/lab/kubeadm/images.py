#!/usr/bin/env python3
"""Builds each image that kubeadm asks for, from the binaries in the lab's cache.

    images.py CACHE FOLDER VERSION...

FOLDER gains blobs/DIGEST and manifests/NAME/TAG for serve.py, and archives/VERSION/NAME.tar for
`ctr images import`. An image is a base layer that all share, and one layer for its program.
"""

import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

REGISTRY = "registry.k8s.io/"
OCI = "application/vnd.oci.image."

Descriptor = dict[str, Any]
# A path in an archive, to the file to copy there, or its content, or the target of a symbolic link.
Files = Mapping[str, Path | bytes | str]

# kubeadm's health check runs `pause -v` as a Job.
PAUSE = b"""#!/bin/sh
[ "$1" != -v ] || exit 0
trap 'exit 0' TERM
sleep 2147483647 &
wait
"""

# kubeadm takes the image's tag for etcd's version, and gives 3.6 the new names of two flags.
ETCD = b"""#!/bin/sh
for flag; do
    shift
    case $flag in
    --feature-gates=InitialCorruptCheck=true) flag=--experimental-initial-corrupt-check=true ;;
    --watch-progress-notify-interval=*) flag=--experimental-${flag#--} ;;
    esac
    set -- "$@" "$flag"
done
exec /usr/libexec/etcd "$@"
"""

# This CoreDNS is older than the `disable` option in kubeadm's Corefile.
COREDNS = b"""#!/bin/sh
grep -v '^ *disable ' "$2" >/dev/shm/Corefile
exec /usr/libexec/coredns -conf /dev/shm/Corefile
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def archive(files: Files) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for folder in sorted({str(parent) for name in files for parent in Path(name).parents} - {"."}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(entry)
        for name, source in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(source, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, source
                tar.addfile(entry)
            else:
                content = source.read_bytes() if isinstance(source, Path) else source
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def with_libraries(*programs: Path) -> Files:
    libraries = re.findall(r"(/\S+) \(0x", output("ldd", *programs))
    return {str(path).lstrip("/"): Path(path) for path in [*programs, *libraries]}


def base_files() -> Files:
    busybox = Path("/usr/bin/busybox")
    applets = set(output(busybox, "--list").split()) - {"busybox"}
    return {**with_libraries(busybox), **{f"bin/{applet}": str(busybox) for applet in sorted(applets)}}


def iptables_files() -> Files:
    program = Path("/usr/sbin/xtables-legacy-multi")
    names = [f"{family}{verb}" for family in ("iptables", "ip6tables") for verb in ("", "-save", "-restore")]
    return {
        **with_libraries(program, *sorted(Path("/usr/lib").glob("*/xtables/*.so"))),
        **{f"usr/sbin/{name}": program.name for name in names},
        "etc/protocols": Path("/etc/protocols"),
    }


def etcd_version(program: Path) -> str:
    return output(program, "--version").split()[2]


def etcd_build(tag: str, lab: Path) -> Path:
    """The newest of the lab's two builds that is no newer than the tag, or else the older."""
    later = lab / "etcd-later/usr/bin/etcd"
    wanted, offered = ([int(number) for number in re.findall(r"\d+", text)[:3]] for text in (tag, etcd_version(later)))
    return later if wanted >= offered else lab / "etcd-3.5/bin/etcd"


def program_of(name: str, tag: str, lab: Path) -> tuple[str, Files]:
    """The entry point of an image, and its files."""
    if name == "pause":
        return "/pause", {"pause": PAUSE}
    if name == "coredns":
        return "/coredns", {"coredns": COREDNS, "usr/libexec/coredns": lab / "coredns/bin/coredns"}
    if name == "etcd":
        etcd = lab / "etcd-3.5/bin"
        tools = {f"usr/local/bin/{tool}": etcd / tool for tool in ("etcdctl", "etcdutl")}
        return "etcd", {"usr/local/bin/etcd": ETCD, "usr/libexec/etcd": etcd_build(tag, lab), **tools}
    extra = iptables_files() if name == "kube-proxy" else {}
    return name, {f"usr/local/bin/{name}": lab / f"kubernetes-{tag[1:]}/bin" / name, **extra}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.base = self.blob("layer.v1.tar", archive(base_files()))

    def write(self, name: str, content: bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def blob(self, kind: str, content: bytes) -> Descriptor:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.write(f"blobs/{digest}", content)
        return {"mediaType": OCI + kind, "digest": digest, "size": len(content)}

    def publish(self, image: str, entry_point: str, files: Files) -> list[Descriptor]:
        """Returns the image's blobs, the manifest first."""
        layers = [self.base, self.blob("layer.v1.tar", archive(files))]
        settings = {
            "architecture": architecture(),
            "os": "linux",
            "config": {"Entrypoint": [entry_point], "Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"], "Labels": {"name": image}},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        }
        config = self.blob("config.v1+json", json.dumps(settings).encode())
        manifest = json.dumps({"schemaVersion": 2, "mediaType": OCI + "manifest.v1+json", "config": config, "layers": layers})
        self.write("manifests/" + image.removeprefix(REGISTRY).replace(":", "/"), manifest.encode())
        return [self.blob("manifest.v1+json", manifest.encode()), config, *layers]

    def export(self, image: str, blobs: list[Descriptor], name: str) -> None:
        index = {"schemaVersion": 2, "manifests": [{**blobs[0], "annotations": {"io.containerd.image.name": image}}]}
        files: Files = {
            "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
            "index.json": json.dumps(index).encode(),
            **{"blobs/" + blob["digest"].replace(":", "/"): self.folder / "blobs" / blob["digest"] for blob in blobs},
        }
        self.write(name, archive(files))


@cache
def architecture() -> str:
    return output("dpkg", "--print-architecture").strip()


def main(lab: Path, store: Store, versions: list[str]) -> None:
    for version in versions:
        kubeadm = lab / f"kubernetes-{version}/bin/kubeadm"
        for image in output(kubeadm, "config", "images", "list", "--kubernetes-version", version).split():
            name, tag = image.rpartition("/")[2].split(":")
            blobs = store.publish(image, *program_of(name, tag, lab))
            store.export(image, blobs, f"archives/{version}/{name}.tar")
    patch = etcd_version(lab / "etcd-later/usr/bin/etcd") + "-0"
    store.publish(f"{REGISTRY}etcd:{patch}", *program_of("etcd", patch, lab))
    store.publish(REGISTRY + "lab/web:1", "sh", {"www/index.html": b"ok\n"})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Store(Path(sys.argv[2])), sys.argv[3:])
