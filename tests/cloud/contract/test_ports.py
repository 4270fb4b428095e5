"""Neutron's ports, alone and on servers."""

from client import (
    NO_SUCH_ID,
    PAGE_SIZE,
    CloudTest,
    demo,
    ids,
    network_id,
    security_group_id,
)


class Ports(CloudTest):
    def found(self, query: str) -> list[str]:
        return ids(self.neutron.all(f"/ports?{query}", "ports"))

    def test_a_new_port_has_an_address_and_the_default_security_group(self) -> None:
        port = self.make_port(description="ours")
        self.assertEqual((port["device_id"], port["device_owner"], port["status"]), ("", "", "DOWN"))
        self.assertEqual(port["security_groups"], [security_group_id("default")])
        self.assertRegex(port["fixed_ips"][0]["ip_address"], r"^[\d.]+$")
        self.assertEqual(self.found(f"name={self.name}&description=ours"), [port["id"]])
        self.assertEqual(self.found(f"name={self.name[:-1]}"), [])

    def test_a_ports_address_can_be_chosen_once(self) -> None:
        chosen = [{"ip_address": "192.0.2.7"}]
        self.assertEqual(self.make_port(fixed_ips=chosen)["fixed_ips"][0]["ip_address"], "192.0.2.7")
        self.neutron("POST", "/ports", {"port": {"network_id": network_id(), "fixed_ips": chosen}}).expect(
            409
        )

    def test_tags_given_at_creation_are_dropped(self) -> None:
        self.assertEqual(self.port(self.make_port(tags=["a=1"])["id"])["tags"], [])

    def test_tags_are_set_afterwards_and_filter(self) -> None:
        both, one = self.make_port()["id"], self.make_port()["id"]
        self.neutron("PUT", f"/ports/{both}/tags", {"tags": ["a=1", "b=2"]}).expect(200)
        self.neutron("PUT", f"/ports/{one}/tags", {"tags": ["a=1"]}).expect(200)
        self.assertEqual(self.found("tags=a%3D1,b%3D2"), [both])
        self.assertCountEqual(self.found("tags-any=a%3D1,b%3D2"), [both, one])

    def test_text_is_limited_to_255_characters(self) -> None:
        tags = f"/ports/{self.make_port(description='x' * 255)['id']}/tags"
        self.neutron("PUT", tags, {"tags": ["x" * 255]}).expect(200)
        self.neutron("PUT", tags, {"tags": ["x" * 256]}).expect(400)
        self.neutron(
            "POST", "/ports", {"port": {"network_id": network_id(), "description": "x" * 256}}
        ).expect(400)

    def test_an_unknown_filter_or_field_is_refused(self) -> None:
        self.neutron("GET", "/ports?colour=red").expect(400)
        self.neutron("POST", "/ports", {"port": {"network_id": network_id(), "colour": "red"}}).expect(400)

    def test_what_a_port_refers_to_must_exist(self) -> None:
        self.neutron("POST", "/ports", {"port": {"network_id": NO_SUCH_ID}}).expect(404)
        self.neutron(
            "POST", "/ports", {"port": {"network_id": network_id(), "security_groups": [NO_SUCH_ID]}}
        ).expect(404)

    def test_names_repeat_and_lists_come_in_pages(self) -> None:
        made = [self.make_port()["id"] for _ in range(PAGE_SIZE + 1)]
        self.assertEqual([len(page) for page in self.neutron.pages("/ports", "ports")], [PAGE_SIZE, 1])
        self.assertCountEqual(self.found(f"name={self.name}&limit=100"), made)

    def test_a_marker_that_was_deleted_is_404(self) -> None:
        self.neutron("GET", f"/ports?marker={NO_SUCH_ID}").expect(404)

    def test_a_second_delete_is_404(self) -> None:
        path = f"/ports/{self.make_port()['id']}"
        self.neutron("DELETE", path).expect(204)
        self.assertEqual(self.neutron("DELETE", path).expect(404)["NeutronError"]["type"], "PortNotFound")

    def test_a_member_can_read_the_quota_and_its_use(self) -> None:
        self.make_port()
        quota = self.neutron.get(f"/quotas/{demo().token['project']['id']}/details")["quota"]
        self.assertEqual(quota["port"], {"limit": 50, "used": 1, "reserved": 0})

    def test_our_port_outlives_its_server_and_novas_does_not(self) -> None:
        ours = self.make_port()
        networks = [{"port": ours["id"]}, {"uuid": network_id("storage")}]
        server = self.make_server(networks=networks, security_groups=[{"name": "nodes"}])
        (novas,) = set(self.found(f"device_id={server['id']}")) - {ours["id"]}
        self.assertEqual(self.port(ours["id"])["device_owner"], "compute:nova")
        self.assertEqual(self.port(ours["id"])["security_groups"], [security_group_id("default")])
        self.assertEqual(self.port(novas)["security_groups"], [security_group_id("nodes")])
        (address,) = server["addresses"]["cluster"]
        self.assertEqual(
            (address["addr"], address["OS-EXT-IPS:type"]), (ours["fixed_ips"][0]["ip_address"], "fixed")
        )
        self.ask_for_server(networks=[{"port": ours["id"]}]).expect(409)

        self.delete_server(server["id"])
        self.assertEqual(self.found(""), [ours["id"]])
        self.assertEqual(
            (self.port(ours["id"])["device_id"], self.port(ours["id"])["device_owner"]), ("", "")
        )

    def test_a_port_bound_to_a_server_that_is_gone_is_in_use_until_cleared(self) -> None:
        port = self.make_port(device_id=NO_SUCH_ID)["id"]
        self.ask_for_server(networks=[{"port": port}]).expect(409)
        self.neutron("PUT", f"/ports/{port}", {"port": {"device_id": ""}}).expect(200)
        self.assertEqual(self.make_server(networks=[{"port": port}])["status"], "ACTIVE")

    def test_nothing_stops_the_delete_of_a_live_servers_port(self) -> None:
        port = self.make_port()["id"]
        self.make_server(networks=[{"port": port}])
        self.neutron("DELETE", f"/ports/{port}").expect(204)
