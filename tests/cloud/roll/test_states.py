"""The states of the openstack module."""

from admin import running_servers
from client import NO_SUCH_ID, Json, ids, image_id, security_group_id, settings

from roll.project import ProjectTest


def state(function: str, **arguments: object) -> Json:
    return {f"openstack.{function}": [{key: value} for key, value in arguments.items()]}


def server(**arguments: object) -> Json:
    return state("server_present", **{"image": "debian-12", "flavor": "small", **arguments})


class States(ProjectTest):
    def apply(self, states: Json, *flags: str, exits: int = 0) -> str:
        self.write("states/main.sls", states)
        return self.saltern("apply", "main", "--local", *flags, exits=exits)

    def converge(self, states: Json) -> str:
        """A dry run finds work and does none, and after the real run it finds none."""
        before = self.servers().keys(), ids(self.ports()), ids(self.server_groups())
        output = self.apply(states, "--dry-run", "--fail-on-change", exits=3)
        self.assertEqual((self.servers().keys(), ids(self.ports()), ids(self.server_groups())), before)
        output += self.apply(states)
        return output + self.apply(states, "--dry-run", "--fail-on-change")

    def test_a_server_with_its_ports_and_group_is_made_changed_and_removed(self) -> None:
        def present(tier: str, security_group: str) -> Json:
            return {
                "apart": state("server_group_present", policy="soft-anti-affinity"),
                "web-port": state(
                    "port_present",
                    network="cluster",
                    security_groups=[security_group],
                    addresses=["192.0.2.9"],
                ),
                "web.1": server(
                    ports=["web-port"],
                    networks=["storage"],
                    security_groups=["nodes"],
                    server_group="apart",
                    key_name="admin",
                    availability_zone="nova",
                    config_drive=True,
                    user_data="hidden-user-data",
                    metadata={"tier": tier},
                ),
            }

        output = self.converge(present("front", "nodes"))
        made = self.servers()["web.1"]
        self.assertEqual(
            (made["status"], made["image"]["id"], made["key_name"]), ("ACTIVE", image_id(), "admin")
        )
        self.assertEqual(made["addresses"]["cluster"][0]["addr"], "192.0.2.9")
        self.assertEqual(
            [port["security_groups"] for port in self.ports()], [[security_group_id("nodes")]] * 2
        )
        self.assertEqual([group["members"] for group in self.server_groups()], [[made["id"]]])
        self.assertEqual(running_servers(), [(made["id"], "web.1", "hidden-user-data")])
        self.assertNotIn("hidden-user-data", output)

        self.converge(present("back", "default"))
        self.assertEqual(self.server(made["id"])["metadata"]["tier"], "back")
        (port,) = self.neutron.all("/ports?name=web-port", "ports")
        self.assertEqual(port["security_groups"], [security_group_id("default")])

        self.assertIn("in use", self.apply({"web-port": state("port_absent")}, exits=1))
        self.assertIn("web.1", self.apply({"apart": state("server_group_absent")}, exits=1))
        self.converge(
            {
                "web.1": state("server_absent"),
                "web-port": state("port_absent"),
                "apart": state("server_group_absent"),
            }
        )
        self.assertEqual((self.servers(), self.ports(), self.server_groups()), ({}, [], []))

    def test_what_is_not_ours_is_left_alone_until_it_is_adopted(self) -> None:
        theirs, port = self.make_server(name="db"), self.make_port(name="db-port")
        output = self.apply({"db": state("server_absent"), "db-port": state("port_absent")}, exits=1)
        self.assertIn("server db was not made by saltern", output)
        self.assertIn("port db-port was not made by saltern", output)
        self.assertEqual((self.server(theirs["id"])["status"], ids(self.ports())), ("ACTIVE", [port["id"]]))
        self.converge({"db": state("server_updated", adopt=True)})
        self.converge({"db": state("server_absent")})
        self.assertEqual(self.servers(), {})

    def test_a_server_in_error_fails_with_the_reason_and_can_be_replaced(self) -> None:
        def member(**arguments: object) -> Json:
            return server(networks=["none"], server_group="apart", **arguments)

        output = self.apply(
            {"apart": state("server_group_present"), "one": member(), "two": member()}, exits=1
        )
        self.assertIn("No valid host", output)
        self.apply({"one": state("server_absent"), "two": member(replace_error=True)})
        self.assertEqual({name: one["status"] for name, one in self.servers().items()}, {"two": "ACTIVE"})

    def test_a_port_is_freed_only_from_a_server_that_is_gone(self) -> None:
        orphan, taken = self.make_port(name="orphan", device_id=NO_SUCH_ID), self.make_port(name="taken")
        holder = self.make_server(networks=[{"port": taken["id"]}])
        output = self.apply({"one": server(ports=["orphan"]), "two": server(ports=["taken"])}, exits=1)
        self.assertIn("in use", output)
        self.assertEqual(self.port(orphan["id"])["device_id"], self.servers()["one"]["id"])
        self.assertEqual(self.port(taken["id"])["device_id"], holder["id"])

    def test_a_server_group_beyond_the_first_page_is_found(self) -> None:
        names = [f"group-{number}" for number in range(5)]
        self.converge({name: state("server_group_present") for name in names})
        self.converge({name: state("server_group_absent") for name in names})
        self.assertEqual(self.server_groups(), [])

    def test_every_way_to_log_in(self) -> None:
        states = {"nothing": state("server_absent")}
        self.environment["OS_CLOUD"] = "lab-credential"
        self.apply(states)
        bare = {key: value for key, value in self.environment.items() if not key.startswith("OS_")}
        for cloud in ("lab-credential", "lab"):
            self.environment = bare | {f"OS_{key.upper()}": value for key, value in settings(cloud).items()}
            self.apply(states)
        self.environment["OS_PASSWORD"] = "mistaken-password"
        output = self.apply(states, exits=2)
        self.assertIn("login was refused", output)
        self.assertNotIn("mistaken-password", output)
