"""Images, flavors, networks and security groups."""

from client import NO_SUCH_ID, CloudTest, demo, ids, image_id, network_id, send


class Lookups(CloudTest):
    def test_an_image_is_found_by_its_exact_name_or_id(self) -> None:
        image = self.glance.get(f"/images/{image_id('debian-13')}")
        self.assertEqual((image["name"], image["status"]), ("debian-13", "active"))
        self.assertEqual(self.glance.get("/images?name=debian")["images"], [])
        self.assertEqual((image["min_ram"], image["min_disk"]), (0, 0))
        self.glance("GET", "/images/debian-13").expect(404)
        self.glance("GET", f"/images/{NO_SUCH_ID}").expect(404)

    def test_glances_next_page_is_a_path_below_its_endpoint(self) -> None:
        first = self.glance.get("/images?limit=1")
        self.assertRegex(first["next"], "^/v2/images[?]")
        second = send("GET", demo().service("image").url + first["next"], token=self.glance.token).expect(200)
        self.assertCountEqual(ids(first["images"] + second["images"]), [image_id(), image_id("debian-13")])

    def test_flavors_have_sizes_and_are_shown_only_by_id(self) -> None:
        flavors = self.nova.all("/flavors/detail?limit=1", "flavors")
        sizes = [(flavor["id"], flavor["name"], flavor["vcpus"], flavor["ram"]) for flavor in flavors]
        self.assertEqual(sizes, [("1", "small", 1, 512), ("2", "large", 2, 1024)])
        self.assertEqual(self.nova.get("/flavors/2")["flavor"]["name"], "large")
        self.assertEqual(ids(self.nova.all("/flavors/detail?is_public=None", "flavors")), ["1", "2"])
        self.nova("GET", "/flavors/large").expect(404)

    def test_a_network_is_found_by_its_exact_name_or_id(self) -> None:
        self.assertEqual(self.neutron.get(f"/networks/{network_id()}")["network"]["name"], "cluster")
        self.assertEqual(ids(self.neutron.all(f"/networks?id={network_id()}", "networks")), [network_id()])
        self.assertEqual(self.neutron.all("/networks?name=clust", "networks"), [])
        self.assertEqual(self.neutron.all("/networks?id=cluster", "networks"), [])
        self.assertEqual(
            self.neutron("GET", "/networks/cluster").expect(404)["NeutronError"]["type"], "NetworkNotFound"
        )

    def test_key_pairs_and_zones_can_be_checked_beforehand(self) -> None:
        self.assertEqual(self.nova.get("/os-keypairs/admin")["keypair"]["name"], "admin")
        self.nova("GET", "/os-keypairs/missing").expect(404)
        (zone,) = self.nova.get("/os-availability-zone")["availabilityZoneInfo"]
        self.assertEqual((zone["zoneName"], zone["zoneState"]), ("nova", {"available": True}))

    def test_security_groups_are_listed(self) -> None:
        groups = self.neutron.all("/security-groups", "security_groups")
        self.assertCountEqual([group["name"] for group in groups], ["default", "nodes"])
