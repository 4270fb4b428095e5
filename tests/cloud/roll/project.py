"""A scratch project, and the binary run inside it."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from client import CloudTest, Json, ids

REPOSITORY = Path(__file__).resolve().parents[3]
SALTERN = Path(os.environ.get("SALTERN", REPOSITORY / "target/debug/saltern")).resolve()


class ProjectTest(CloudTest):
    """It leaves the cloud empty."""

    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "OS_CLIENT_CONFIG_FILE": os.environ["SALTERN_LAB_CLOUDS"],
            "OS_CLOUD": "lab",
        }
        self.addCleanup(self.empty_the_cloud)

    def write(self, path: str, content: str | Json) -> None:
        (self.folder / path).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (self.folder / path).write_text(text)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [SALTERN, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def output_of(self, process: subprocess.Popen[str], exits: int = 0) -> str:
        output = process.communicate(timeout=300)[0]
        if os.environ.get("SHOW_OUTPUT"):
            print(process.args, output, sep="\n")
        self.assertEqual(process.returncode, exits, output)
        return output

    def saltern(self, *arguments: str, exits: int = 0) -> str:
        return self.output_of(self.start(*arguments), exits)

    def servers(self) -> dict[str, Json]:
        listed = self.nova.all("/servers/detail", "servers")
        by_name = {server["name"]: server for server in listed}
        self.assertEqual(len(by_name), len(listed), "two servers have one name")
        return by_name

    def ports(self) -> list[Json]:
        return self.neutron.all("/ports", "ports")

    def server_groups(self) -> list[Json]:
        return list(self.nova.get("/os-server-groups")["server_groups"])

    def empty_the_cloud(self) -> None:
        servers = ids(self.nova.all("/servers", "servers"))
        for server in servers:
            self.nova("DELETE", f"/servers/{server}")
        for server in servers:
            self.delete_server(server)
        for port in ids(self.ports()):
            self.neutron("DELETE", f"/ports/{port}")
        for group in ids(self.server_groups()):
            self.nova("DELETE", f"/os-server-groups/{group}")
