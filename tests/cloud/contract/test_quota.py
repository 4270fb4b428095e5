"""What a full quota looks like."""

from admin import set_quota
from client import CloudTest, demo, network_id


class Quota(CloudTest):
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
