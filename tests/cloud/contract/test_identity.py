"""Keystone, and what the other services make of its tokens."""

from datetime import datetime, timedelta

from client import CloudTest, Json, Session, demo, log_in, password_auth, send, settings


def credential_auth(**fields: object) -> Json:
    credential = {"secret": settings("lab-credential")["application_credential_secret"], **fields}
    return {"identity": {"methods": ["application_credential"], "application_credential": credential}}


def credential_id() -> str:
    return str(settings("lab-credential")["application_credential_id"])


class Identity(CloudTest):
    def test_a_token_lasts_an_hour_and_names_its_project(self) -> None:
        token = demo().token
        life = datetime.fromisoformat(token["expires_at"]) - datetime.fromisoformat(token["issued_at"])
        self.assertAlmostEqual(life, timedelta(hours=1), delta=timedelta(seconds=2))
        self.assertRegex(token["expires_at"], r"T\d\d:\d\d:\d\d\.000000Z$")
        self.assertEqual(token["project"]["name"], "demo")

    def test_endpoints_have_a_region(self) -> None:
        endpoints = [endpoint for entry in demo().token["catalog"] for endpoint in entry["endpoints"]]
        self.assertEqual(
            {(one["region"], one["region_id"]) for one in endpoints}, {("RegionOne", "RegionOne")}
        )

    def test_a_user_and_a_project_can_be_given_by_id(self) -> None:
        auth = password_auth()
        auth["identity"]["password"]["user"] = {"id": demo().token["user"]["id"], "password": "demo-password"}
        auth["scope"]["project"] = {"id": demo().token["project"]["id"]}
        Session(auth).nova.get("/limits")

    def test_a_wrong_password_or_project_is_401(self) -> None:
        wrong_password, wrong_project = password_auth(), password_auth()
        wrong_password["identity"]["password"]["user"]["password"] = "wrong"
        wrong_project["scope"]["project"]["name"] = "wrong"
        for auth in (wrong_password, wrong_project):
            self.assertIn("requires authentication", log_in(auth).expect(401)["error"]["message"])

    def test_a_name_needs_its_domain(self) -> None:
        no_user_domain, no_project_domain = password_auth(), password_auth()
        del no_user_domain["identity"]["password"]["user"]["domain"]
        del no_project_domain["scope"]["project"]["domain"]
        for auth in (no_user_domain, no_project_domain):
            self.assertIn("domain", log_in(auth).expect(400)["error"]["message"])

    def test_without_a_scope_there_is_no_catalog(self) -> None:
        token = log_in({"identity": password_auth()["identity"]}).expect(201)["token"]
        self.assertEqual(token.keys() & {"catalog", "project"}, set())

    def test_an_application_credential_brings_its_project(self) -> None:
        by_name = credential_auth(name="roll", user={"name": "demo", "domain": {"name": "Default"}})
        for auth in (credential_auth(id=credential_id()), by_name):
            session = Session(auth)
            self.assertEqual(session.token["project"]["id"], demo().token["project"]["id"])
            session.nova.get("/limits")

    def test_an_application_credential_takes_no_scope_and_no_wrong_secret(self) -> None:
        log_in({**credential_auth(id=credential_id()), "scope": password_auth()["scope"]}).expect(401)
        log_in(credential_auth(id=credential_id(), secret="wrong")).expect(401)

    def test_every_service_refuses_a_bad_token(self) -> None:
        for url in (self.nova.url + "/servers", self.neutron.url + "/ports", self.glance.url + "/images"):
            send("GET", url, token="stale").expect(401)
