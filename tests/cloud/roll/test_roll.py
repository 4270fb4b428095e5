"""`saltern roll`, from the preview to the last delete."""

import time
from contextlib import ExitStack

from admin import revoke_tokens, set_quota
from client import Json, ids, image_id, network_id, wait

from roll.cluster import Cluster
from roll.kubelets import USER_DATA, Kubelets, ready_node
from roll.project import ProjectTest

PAUSES = ("bastion-interval", "control-plane-interval", "node-interval", "post-drain-delay")
ROLL = ("roll", "--yes", "--validation-timeout=2m", *(f"--{pause}=0" for pause in PAUSES))

BASTIONS = {"role": "bastion", "size": 1, "user_data": "#cloud-config"}
CONTROL_PLANE = {"role": "control-plane", "size": 1, "etcd": "external", "join": "user_data"}
NODES = {"role": "node", "size": 2, "server_group": "nodes", "server_group_policy": "soft-anti-affinity"}


class Roll(ProjectTest):
    cluster: Cluster

    @classmethod
    def setUpClass(cls) -> None:
        cls.cluster = Cluster(cls.enterClassContext(ExitStack()))

    def setUp(self) -> None:
        super().setUp()
        self.environment["KUBECONFIG"] = str(self.cluster.kubeconfig)
        self.addCleanup(self.cluster.clear)
        self.kubelets = Kubelets(self.cluster)
        self.kubelets.start()
        self.addCleanup(self.kubelets.stop)
        self.write("states/user-data", USER_DATA)
        self.write("pillar/top.sls", {"base": {"*": ["roll"]}})

    def declare(self, image: str, **groups: Json) -> None:
        defaults = {"image": image, "flavor": "small", "networks": ["cluster"], "security_groups": ["nodes"]}
        defaults["user_data"] = "salt://user-data"
        self.write("pillar/roll.sls", {"roll": {"cluster": "lab", "defaults": defaults, "groups": groups}})

    def table(self) -> dict[str, str]:
        """Each group's row of the preview, from STATUS to NODES."""
        lines = self.saltern("roll").split("\n\n")[0].splitlines()
        self.assertEqual(" ".join(lines[0].split()), "NAME STATUS NEEDUPDATE READY MIN TARGET MAX NODES")
        return {line.split()[0]: " ".join(line.split()[1:]) for line in lines[1:]}

    def members(self) -> dict[str, Json]:
        return {name: server for name, server in self.servers().items() if name.startswith("lab-")}

    def assert_settled(self, image: str, count: int, other_ports: int = 0) -> None:
        """Exactly the target, all current, and nothing left over in the cloud or the cluster."""
        self.saltern("roll", "--fail-on-change")
        members = self.members()
        made_from = [(server["status"], server["image"]["id"]) for server in members.values()]
        self.assertEqual(made_from, [("ACTIVE", image_id(image))] * count)
        ports = self.ports()
        self.assertCountEqual(
            [port["device_id"] for port in ports if port["name"].startswith("lab-")],
            ids(list(members.values())),
        )
        self.assertEqual(len(ports), count + other_ports)
        nodes = self.cluster.objects("nodes")
        self.assertCountEqual(nodes, [name for name in members if "jump" not in name])
        self.assertEqual([name for name, node in nodes.items() if node["spec"].get("unschedulable")], [])
        self.assertEqual([name for name in self.cluster.objects("secrets") if "bootstrap-token" in name], [])

    def test_a_whole_roll_with_a_surge_and_a_token_that_is_revoked_midway(self) -> None:
        on_network = [{"uuid": network_id()}]
        self.make_server(name="bystander", networks=on_network)
        founder = self.make_server(name="founder", networks=on_network)
        self.cluster.call("POST", "/api/v1/nodes", ready_node(founder["id"], "founder", "control-plane"))
        self.declare("debian-12", apps=NODES, control=CONTROL_PLANE, jump=BASTIONS)
        self.saltern("roll", "adopt", "control", "founder", "--as-current")
        self.saltern(*ROLL)
        old, old_nodes = self.servers(), [name for name in self.members() if "apps" in name]
        for node in old_nodes:
            self.cluster.run_pod_on(node)

        self.declare("debian-13", apps=NODES, control=CONTROL_PLANE, jump=BASTIONS)
        stale = {"jump": "1 0 0 1 1 0", "control": "1 0 1 1 2 1", "apps": "2 0 1 2 2 2"}
        self.assertEqual(self.table(), {name: f"NeedsUpdate {row}" for name, row in stale.items()})
        self.assertIn(f"{old_nodes[0]}: its image is not debian-13", self.saltern("roll"))
        self.assertEqual(self.servers(), old)

        self.kubelets.held_role = "node"
        rolling = self.start(*ROLL, "--max-surge=2")

        def new_nodes() -> list[str]:
            return [name for name in list(self.kubelets.booted) if "apps" in name and name not in old]

        wait("the canary", lambda: new_nodes() or rolling.poll() is not None)
        # Time in which a roll that did not wait for its canary would go on.
        time.sleep(3)
        revoke_tokens()
        now = self.servers()
        self.assertEqual(sorted(old.keys() & now.keys()), ["bystander", *sorted(old_nodes)])
        arrivals = [name for name in reversed(now) if name not in old]  # Nova lists the newest first.
        self.assertEqual([name.split("-")[1] for name in arrivals], ["jump", "control", "apps"])
        self.assertCountEqual(self.cluster.objects("pods"), old_nodes)
        self.kubelets.held_role = ""

        output = self.output_of(rolling)
        self.assert_settled("debian-13", 4, other_ports=1)
        self.assertEqual(self.cluster.objects("pods"), {})
        self.assertEqual(self.servers().keys() & old.keys(), {"bystander"})
        self.assertEqual(self.servers()["bystander"], old["bystander"])
        self.assertCountEqual(
            self.server_groups()[0]["members"], [self.servers()[name]["id"] for name in new_nodes()]
        )
        for secret in ("demo-password", *(token.split(".")[1] for token in self.kubelets.booted.values())):
            self.assertNotIn(secret, output)

    def test_a_roll_that_is_killed_twice_is_finished_by_the_next(self) -> None:
        self.declare("debian-12", apps=NODES)
        self.saltern(*ROLL)
        old = self.servers()
        self.declare("debian-13", apps=NODES)

        def is_deleting() -> bool:
            now = self.servers()
            return any(name not in now or now[name]["OS-EXT-STS:task_state"] for name in old)

        for has_come in (is_deleting, lambda: self.servers().keys() - old.keys()):
            self.kubelets.held_role = "node"
            rolling = self.start(*ROLL)
            wait("the moment to kill saltern", has_come)
            rolling.kill()
            self.output_of(rolling, exits=-9)
        self.kubelets.held_role = ""
        self.saltern(*ROLL)
        self.assert_settled("debian-13", 2)

    def test_a_group_that_lost_a_server_is_not_ready_and_gets_another(self) -> None:
        self.declare("debian-12", apps=NODES)
        self.saltern(*ROLL)
        self.assertEqual(self.table(), {"apps": "Ready 0 2 1 2 2 2"})
        lost, kept = self.servers().values()
        self.delete_server(lost["id"])
        self.assertEqual(self.table(), {"apps": "Incomplete 0 1 1 2 2 1"})
        self.saltern(*ROLL)
        self.assert_settled("debian-12", 2)
        self.assertIn(kept["name"], self.servers())

    def test_a_surge_with_no_room_costs_no_server(self) -> None:
        nodes = {"role": "node", "size": 1, "server_group": "apart"}
        self.declare("debian-12", apps=nodes)
        self.saltern(*ROLL)
        old = self.servers()
        self.declare("debian-13", apps=nodes)

        self.addCleanup(set_quota)
        set_quota(instances=1, ports=1)
        refusal = self.saltern(*ROLL, "--max-surge=1", exits=2)
        self.assertRegex(refusal, "servers: 1 more needed, 0 left.*ports: 1 more needed, 0 left")
        self.assertEqual(self.servers(), old)

        set_quota()
        self.assertIn("No valid host", self.saltern(*ROLL, "--max-surge=1", exits=1))
        self.assertEqual([self.server(one["id"])["status"] for one in old.values()], ["ACTIVE"])

        self.saltern(*ROLL)
        self.assert_settled("debian-13", 1)
