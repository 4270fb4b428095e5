//! The `openstack` module, against the fake cloud: what it does, and the faults that it outlasts.

use std::process::Command;

use saltern_testkit::{Authority, Daemon, FakeCloud, Project, REPOSITORY, Run, project};
use serde_json::{Value, json};

const WEB: &str = "
spread: openstack.server_group_present
web-0:
  openstack.port_present: [network: cluster, security_groups: nodes]
web:
  openstack.server_present:
    - image: debian-12
    - flavor: small
    - ports: web-0
    - server_group: spread
    - user_data: 'password: hush-hush'
    - metadata: {tier: front}
";

const NO_WEB: &str = "
web: openstack.server_absent
web-0: openstack.port_absent
spread: openstack.server_group_absent
";

const CREATE_SERVER: &str = "^POST .*/servers$";

struct Site {
    project: Project,
    cloud: FakeCloud,
}

impl Site {
    fn new() -> Self {
        Self { project: project!(), cloud: FakeCloud::start() }
    }

    fn run(&self, sls: &str, flags: &[&str], variables: &[(&str, &str)]) -> Run {
        let mut command = self
            .project
            .main(sls)
            .command(&[&["apply", "main", "--format", "json"], flags].concat());
        self.cloud.lead_here(&mut command);
        command.envs(variables.iter().copied()).output().unwrap().into()
    }

    fn apply(&self, sls: &str) -> Run {
        self.run(sls, &[], &[])
    }

    /// A dry run that foresees it all and writes nothing, the run, and one with nothing to do.
    #[track_caller]
    fn converge(&self, sls: &str, changed: &[&str]) -> Run {
        let before = self.cloud.writes();
        let dry = self.run(sls, &["--dry-run"], &[]).exits(0);
        assert!(dry.states().iter().all(|state| state["uncertain"] == false), "{}", dry.output());
        assert_eq!(
            (dry.changed(), self.cloud.writes()),
            (changed.iter().map(|id| id.to_string()).collect(), before)
        );
        let run = self.run(sls, &["-vv"], &[]).exits(0);
        assert_eq!(run.changed(), changed);
        assert_eq!(self.apply(sls).exits(0).changed(), [""; 0]);
        run
    }

    fn counts(&self) -> [usize; 3] {
        ["servers", "ports", "server_groups"].map(|kind| self.cloud.all(kind).len())
    }

    fn web(&self) -> Value {
        self.cloud.all("servers").into_iter().find(|server| server["name"] == "web").unwrap()
    }

    fn change_web(&self, rest: &str, body: Value) {
        self.cloud.post(&format!("servers/{}{rest}", self.web()["id"].as_str().unwrap()), body);
    }
}

#[test]
fn a_server_with_its_port_and_group_comes_changes_and_goes() {
    let site = Site::new();
    site.cloud.set(json!({"page_size": 1, "build_polls": 1, "delete_polls": 3}));
    let run = site.converge(WEB, &["spread", "web-0", "web"]);
    for secret in ["hush-hush", "demo-password", "adminPass"] {
        assert!(!run.output().contains(secret), "{}", run.output());
    }
    let web = site.web();
    assert_eq!(
        (&web["user_data"], &web["status"]),
        (&json!("password: hush-hush"), &json!("ACTIVE"))
    );
    assert_eq!(site.cloud.all("ports")[0]["device_id"], web["id"]);
    assert_eq!(site.cloud.all("server_groups")[0]["id"], web["server_group"]);

    site.converge(&WEB.replace("front", "back").replace("nodes", "default"), &["web-0", "web"]);
    site.apply(&WEB.replace("small", "large")).exits(1).says("has the flavor small, not large");
    site.apply("web-0: openstack.port_absent").exits(1).says("in use by server web");
    site.apply("spread: openstack.server_group_absent").exits(1).says("has server web in it");
    site.change_web("", json!({"locked": true}));
    site.apply("web: openstack.server_absent").exits(1).says("openstack server unlock");
    site.change_web("", json!({"locked": false}));
    site.converge(NO_WEB, &["web", "web-0", "spread"]);
    assert_eq!(site.counts(), [0; 3]);
}

#[test]
fn what_is_not_ours_is_left_alone_until_it_is_adopted() {
    let site = Site::new();
    site.cloud.post("servers", json!({"name": "web"}));
    site.cloud.post("servers", json!({"name": "web-2", "metadata": {"saltern_owner": "other"}}));
    site.cloud.post("ports", json!({"name": "web-0"}));
    let run = site.apply(&format!("{NO_WEB}web-2: openstack.server_absent")).exits(1);
    run.says("server web was not made by saltern")
        .says("port web-0 was not made")
        .says("belongs to `other`");
    site.apply("web-2: {openstack.server_updated: [adopt: true]}").exits(1);
    site.apply("'w.b': openstack.server_absent").exits(0);
    assert_eq!(site.cloud.writes(), [""; 0]);
    let sls = "mine: {openstack.server_updated: [name: web, adopt: true]}";
    site.converge(sls, &["mine"]);
    site.converge("web: openstack.server_absent", &["web"]);
    assert_eq!(site.cloud.all("servers").len(), 1);
}

#[test]
fn a_create_whose_reply_is_lost_makes_one_thing_and_an_expired_token_is_renewed() {
    let site = Site::new();
    for kind in ["os-server-groups", "ports"] {
        site.cloud.fault("lose-reply", &format!("^POST .*/{kind}$"));
    }
    site.cloud
        .post("faults", json!({"action": "fail-after", "status": 504, "match": CREATE_SERVER}));
    site.cloud.fault("expire-tokens", "^GET .*/flavors/detail$");
    site.cloud.fault("fail-before", "^GET .*/networks$");
    site.apply(WEB).exits(0);
    assert_eq!(site.counts(), [1; 3]);
    let logins = site
        .cloud
        .all("calls")
        .into_iter()
        .filter(|call| call["path"] == "/identity/v3/auth/tokens");
    assert_eq!(logins.count(), 2);
    site.cloud.fault("lose-reply", "^DELETE");
    site.apply(NO_WEB).exits(0);
    assert_eq!(site.counts(), [0; 3]);
}

#[test]
fn a_server_in_error_fails_with_its_fault_and_is_replaced_only_if_asked() {
    let site = Site::new();
    site.cloud.set(json!({"failing_builds": 1}));
    site.apply(WEB).exits(1).says("server web is ERROR (");
    let failed = site.web()["id"].clone();
    site.apply(WEB).exits(1).says("replace_error");
    site.converge(&format!("{WEB}    - replace_error: true"), &["web"]);
    assert!(site.web()["id"] != failed && site.counts() == [1; 3]);
}

#[test]
fn a_port_is_freed_only_from_a_server_that_is_gone() {
    let site = Site::new();
    site.apply(WEB).exits(0);
    let second =
        "second: {openstack.server_present: [image: debian-12, flavor: small, ports: web-0]}";
    let before = site.cloud.writes();
    site.apply(second).exits(1).says("port web-0 is in use by server web");
    assert_eq!(site.cloud.writes(), before);
    site.change_web("/vanish", json!({"keep_ports_bound": true}));
    site.converge(second, &["second"]);
    assert_eq!(site.cloud.all("ports")[0]["device_id"], site.cloud.all("servers")[0]["id"]);
}

#[test]
fn credentials_come_from_the_files_or_the_environment_and_are_never_shown() {
    let site = Site::new();
    let (sls, url) = ("web: openstack.server_absent", site.cloud.url() + "/identity");
    site.run(sls, &[], &[("OS_CLOUD", "lab-credential")]).exits(0);
    site.run(sls, &[], &[("OS_CLOUD", "")]).exits(2).says("has several clouds");
    let by_variables = |password| {
        let own = [("OS_USERNAME", "demo"), ("OS_PROJECT_NAME", "demo"), ("OS_PASSWORD", password)];
        site.run(sls, &[], &[&own[..], &[("OS_CLOUD", ""), ("OS_AUTH_URL", &url)]].concat())
    };
    by_variables("demo-password").exits(0);
    let refused = by_variables("not-this-one").exits(2).says("the login was refused");
    assert!(!refused.output().contains("not-this-one"));

    let auth = format!("{{auth_url: '{url}', username: demo, project_name: demo}}");
    site.project
        .write("home/.config/openstack/clouds.yaml", format!("clouds: {{home: {{auth: {auth}}}}}"));
    let at_home = || {
        site.run(
            sls,
            &[],
            &[("OS_CLOUD", ""), ("OS_CLIENT_CONFIG_FILE", ""), ("XDG_CONFIG_HOME", "")],
        )
    };
    at_home().exits(2).says("`password` is missing from cloud `home`");
    site.project.write("secure.yaml", "clouds: {home: {auth: {password: demo-password}}}");
    at_home().exits(0);
    site.project.write("secure.yaml", "clouds: {home: {auth: {password: \"demo-password}}}");
    assert!(!at_home().exits(2).says("secure.yaml").output().contains("demo-password"));
}

#[test]
fn an_orchestration_of_cloud_states_needs_no_cluster() {
    let site = Site::new();
    let mut command = site.project.main(WEB).command(&["orchestrate", "main"]);
    site.cloud.lead_here(&mut command);
    Run::from(command.output().unwrap()).exits(0);
    assert_eq!(site.counts(), [1; 3]);
}

#[test]
fn a_certificate_is_checked_against_cacert_unless_verify_is_off() {
    let (site, authority) = (Site::new(), Authority::create());
    let (identity, clouds) =
        (authority.issue("/CN=cloud", &["127.0.0.1"]), site.project.path("clouds.yaml"));
    let mut serve = Command::new(format!("{REPOSITORY}/tests/cloud/fake/serve"));
    serve.arg("--tls").args([&identity.cert, &identity.key]).arg("--clouds-yaml").arg(&clouds);
    let mut secure =
        Daemon::start(serve.env("PYTHONDONTWRITEBYTECODE", "1"), site.project.path("log"));
    secure.wait_until(|| site.project.read("log").contains("https://"));
    let with = |settings: Value| {
        site.project.write("secure.yaml", json!({"clouds": {"lab": settings}}).to_string());
        site.run("web: openstack.server_absent", &[], &[("OS_CLIENT_CONFIG_FILE", "clouds.yaml")])
    };
    with(json!({})).exits(2).says("see `cacert`");
    with(json!({"cacert": authority.identity().cert})).exits(0);
    with(json!({"verify": false})).exits(0);
}

#[test]
fn a_create_that_never_arrived_is_asked_for_again() {
    let site = Site::new();
    site.cloud.fault("lose-request", CREATE_SERVER);
    site.apply(WEB).exits(0);
    assert_eq!(site.counts(), [1; 3]);
}
