"""Nova's servers, server groups and limits."""

import base64

from client import NO_SUCH_ID, PAGE_SIZE, CloudTest, ids, image_id


class Servers(CloudTest):
    def usage(self) -> list[int]:
        limits = self.nova.get("/limits")["limits"]["absolute"]
        self.assertEqual(
            [limits[f"maxTotal{name}"] for name in ("Instances", "Cores", "RAMSize")], [20, 40, 51200]
        )
        self.assertEqual(limits["maxServerGroupMembers"], 10)
        return [limits[f"total{name}Used"] for name in ("Instances", "Cores", "RAM")]

    def test_a_server_is_listed_with_its_metadata_before_it_is_built(self) -> None:
        metadata, user_data = {"saltern:group": "nodes"}, base64.b64encode(b"#cloud-config\n").decode()
        made = self.ask_for_server(
            flavorRef="2", key_name="admin", availability_zone="nova", metadata=metadata, user_data=user_data
        ).expect(202)["server"]
        self.assertIn("adminPass", made)
        self.assertNotIn("status", made)
        (listed,) = self.nova.all("/servers/detail", "servers")
        self.assertEqual((listed["id"], listed["metadata"]), (made["id"], metadata))

        server = self.built(made["id"])
        self.assertEqual((server["status"], server["image"]["id"]), ("ACTIVE", image_id()))
        self.assertEqual((server["flavor"]["original_name"], server["flavor"]["vcpus"]), ("large", 2))
        self.assertNotIn("id", server["flavor"])
        self.assertNotIn("OS-EXT-SRV-ATTR:user_data", server)
        self.assertNotIn("metadata", self.nova.get("/servers")["servers"][0])
        self.assertEqual(self.usage(), [1, 2, 1024])

        self.delete_server(made["id"])
        self.assertEqual(self.nova.all("/servers/detail", "servers"), [])
        self.assertEqual(self.usage(), [0, 0, 0])
        self.assertEqual(
            self.nova("DELETE", f"/servers/{made['id']}").expect(404)["itemNotFound"]["code"], 404
        )

    def test_names_repeat_and_lists_are_paged_and_loosely_filtered(self) -> None:
        made = [self.ask_for_server().expect(202)["server"]["id"] for _ in range(PAGE_SIZE)]
        for server_id in made:
            self.built(server_id)
        self.assertEqual(
            [len(page) for page in self.nova.pages("/servers/detail", "servers")], [PAGE_SIZE, 0]
        )
        for query in ("limit=2", "name=e.t-", "colour=red", "metadata=x"):
            self.assertCountEqual(ids(self.nova.all(f"/servers/detail?{query}", "servers")), made, query)
        self.assertEqual(self.nova.all("/servers/detail?name=%5Eest", "servers"), [])
        self.nova("GET", f"/servers/detail?marker={NO_SUCH_ID}").expect(400)

    def test_a_deleted_server_is_still_a_marker(self) -> None:
        server = self.make_server()["id"]
        self.delete_server(server)
        self.assertEqual(self.nova.get(f"/servers/detail?marker={server}"), {"servers": []})

    def test_a_server_can_be_deleted_while_it_is_built(self) -> None:
        port = self.make_port()["id"]
        self.delete_server(self.ask_for_server(networks=[{"port": port}]).expect(202)["server"]["id"])
        self.neutron("DELETE", f"/ports/{port}").expect(204)

    def test_a_bad_request_makes_no_server(self) -> None:
        cases: list[dict[str, object]] = [
            {"imageRef": NO_SUCH_ID},
            {"imageRef": "debian-12"},
            {"flavorRef": "small"},
            {"networks": [{"uuid": NO_SUCH_ID}]},
            {"networks": [{"port": NO_SUCH_ID}]},
            {"metadata": {"a/b": "c"}},
            {"metadata": {"a": "x" * 256}},
            {"metadata": {"a": 1}},
            {"user_data": "QUFB" * 16384},
            {"key_name": "missing"},
            {"key_name": None},
            {"availability_zone": "missing"},
            {"name": " padded"},
            {"os:scheduler_hints": {}},
            {"tags": ["a"]},
        ]
        for fields in cases:
            with self.subTest(str(fields)[:60]):
                self.assertIn("message", self.ask_for_server("", **fields).expect(400)["badRequest"])
        self.ask_for_server(group=NO_SUCH_ID).expect(400)
        self.ask_for_server(networks=[]).expect(409)
        self.ask_for_server(networks="auto").expect(409)
        self.assertEqual(self.nova.all("/servers", "servers"), [])

    def test_metadata_is_merged_and_a_lock_stops_changes(self) -> None:
        path = "/servers/" + self.make_server(metadata={"a": "1", "b": "2"})["id"]
        merged = self.nova("POST", f"{path}/metadata", {"metadata": {"b": "3", "c": "4"}}).expect(200)
        self.assertEqual(merged["metadata"], {"a": "1", "b": "3", "c": "4"})
        self.nova("DELETE", f"{path}/metadata/a").expect(204)
        self.nova("POST", f"{path}/action", {"lock": None}).expect(202)
        self.addCleanup(self.nova, "POST", f"{path}/action", {"unlock": None})
        self.assertIs(self.nova.get(path)["server"]["locked"], True)
        self.assertIn("locked", self.nova("DELETE", path).expect(409)["conflictingRequest"]["message"])
        self.nova("POST", f"{path}/metadata", {"metadata": {"d": "5"}}).expect(409)

    def test_the_console_log_is_an_action(self) -> None:
        path = f"/servers/{self.make_server()['id']}/action"
        whole = self.nova("POST", path, {"os-getConsoleOutput": {}}).expect(200)["output"]
        last = self.nova("POST", path, {"os-getConsoleOutput": {"length": 1}}).expect(200)["output"]
        self.assertEqual((len(whole.splitlines()), last), (3, whole.splitlines()[-1]))

    def test_anti_affinity_with_no_spare_hypervisor_ends_in_error(self) -> None:
        group, port = self.make_group("anti-affinity"), self.make_port()["id"]
        first, second = self.make_server(group), self.make_server(group, networks=[{"port": port}])
        self.assertEqual((first["status"], second["status"]), ("ACTIVE", "ERROR"))
        self.assertIn("No valid host", second["fault"]["message"])
        listed = {server["id"]: server for server in self.nova.all("/servers/detail", "servers")}
        self.assertCountEqual(listed, ids([first, second]))
        self.assertNotIn("fault", listed[second["id"]])
        self.assertEqual(self.port(port)["device_id"], "")
        self.assertEqual(self.usage()[0], 2, "a server that was never placed uses quota too")
        self.assertIn(first["id"], self.nova.get(f"/os-server-groups/{group}")["server_group"]["members"])
        self.nova("POST", f"/servers/{second['id']}/metadata", {"metadata": {"a": "1"}}).expect(409)
        self.nova("POST", f"/servers/{second['id']}/action", {"os-getConsoleOutput": {}}).expect(409)

    def test_a_group_can_be_deleted_from_under_its_members(self) -> None:
        group = self.make_group("soft-anti-affinity")
        self.assertEqual([self.make_server(group)["status"] for _ in range(2)], ["ACTIVE", "ACTIVE"])
        self.nova("DELETE", f"/os-server-groups/{group}").expect(204)
        self.nova("GET", f"/os-server-groups/{group}").expect(404)

    def test_server_groups_are_cut_short_with_no_link(self) -> None:
        made = [self.make_group("affinity") for _ in range(PAGE_SIZE + 1)]
        first, rest = (
            self.nova.get("/os-server-groups?limit=100"),
            self.nova.get(f"/os-server-groups?offset={PAGE_SIZE}"),
        )
        self.assertEqual(list(first), ["server_groups"])
        self.assertCountEqual(ids(first["server_groups"] + rest["server_groups"]), made)
        self.assertEqual(rest["server_groups"][0]["policies"], ["affinity"])

    def test_a_server_groups_policy_is_a_list(self) -> None:
        self.nova("POST", "/os-server-groups", {"server_group": {"name": "a", "policy": "affinity"}}).expect(
            400
        )
        self.nova("POST", "/os-server-groups", {"server_group": {"name": "a", "policies": ["apart"]}}).expect(
            400
        )
