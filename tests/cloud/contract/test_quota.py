"""What a full quota looks like. Only lowering it differs between the two clouds."""

from client import Contract, Session, demo, network_id, password_auth, send, settings


def set_quota(instances: int, ports: int) -> None:
    origin, is_fake, _ = settings()["auth_url"].partition("/identity/v3")
    if is_fake:
        send("POST", f"{origin}/control/settings", {"max_instances": instances, "max_ports": ports}).expect(
            200
        )
        return
    admin, project = Session(password_auth("lab-admin")), demo().token["project"]["id"]
    admin.nova("PUT", f"/os-quota-sets/{project}", {"quota_set": {"instances": instances}}).expect(200)
    admin.neutron("PUT", f"/quotas/{project}", {"quota": {"port": ports}}).expect(200)


class Quota(Contract):
    def setUp(self) -> None:
        super().setUp()
        self.addCleanup(set_quota, instances=20, ports=50)

    def test_nova_says_403_and_neutron_409(self) -> None:
        set_quota(instances=0, ports=1)
        self.assertIn(
            "Quota exceeded for instances", self.ask_for_server().expect(403)["forbidden"]["message"]
        )
        self.make_port()
        refusal = self.neutron("POST", "/ports", {"port": {"network_id": network_id()}}).expect(409)
        self.assertEqual(refusal["NeutronError"]["type"], "OverQuota")

    def test_no_limit_is_minus_one(self) -> None:
        set_quota(instances=-1, ports=-1)
        self.assertEqual(self.nova.get("/limits")["limits"]["absolute"]["maxTotalInstances"], -1)
        self.assertEqual(
            self.neutron.get(f"/quotas/{demo().token['project']['id']}/details")["quota"]["port"]["limit"], -1
        )
