//! The `openstack` module, against the fake cloud: what it does, and the faults that it outlasts.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use saltern_testkit::{Authority, Daemon, FakeCloud, Identity, Project, REPOSITORY, Run, project};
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

    /// A dry run that predicts it all and writes nothing, the run, and one with nothing to do.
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

impl Site {
    /// A second cloud, which `clouds.yaml` in the project then names.
    fn serve_with_tls(&self, identity: &Identity) -> Daemon {
        let mut serve = Command::new(format!("{REPOSITORY}/tests/cloud/fake/serve"));
        serve.arg("--tls").args([&identity.cert, &identity.key]);
        serve.arg("--clouds-yaml").arg(self.project.path("clouds.yaml"));
        self.project.write("log", "");
        let mut secure =
            Daemon::start(serve.env("PYTHONDONTWRITEBYTECODE", "1"), self.project.path("log"));
        secure.wait_until(|| self.project.read("log").contains("https://"));
        secure
    }

    fn ask_with_tls(&self, settings: Value, variables: &[(&str, &str)]) -> Run {
        self.project.write("secure.yaml", json!({"clouds": {"lab": settings}}).to_string());
        let variables = [&[("OS_CLIENT_CONFIG_FILE", "clouds.yaml")], variables].concat();
        self.run("web: openstack.server_absent", &[], &variables)
    }
}

#[test]
fn a_certificate_is_checked_against_cacert_unless_verify_is_off() {
    let (site, authority) = (Site::new(), Authority::create());
    let _cloud = site.serve_with_tls(&authority.issue("/CN=cloud", &["127.0.0.1"]));
    site.project.write("home/trusted/ca.pem", std::fs::read(&authority.identity().cert).unwrap());
    site.ask_with_tls(json!({}), &[]).exits(2).says("see `cacert`");
    site.ask_with_tls(json!({"cacert": "~/none.pem"}), &[]).exits(2).says("a readable PEM file");
    for settings in [
        json!({"cacert": authority.identity().cert}),
        json!({"cacert": "~/trusted/ca.pem"}),
        json!({"cacert": "~/trusted"}),
        json!({"verify": "home/trusted/ca.pem"}),
        json!({"verify": false}),
    ] {
        site.ask_with_tls(settings, &[]).exits(0);
    }
    for variable in ["OS_CACERT", "REQUESTS_CA_BUNDLE"] {
        site.ask_with_tls(json!({}), &[(variable, "home/trusted/ca.pem")]).exits(0);
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_for_its_own_names_and_dates() {
    let site = Site::new();
    let identity =
        Identity { cert: site.project.path("own.pem"), key: site.project.path("own.key") };
    for (address, days, status) in [("127.0.0.1", 2, 0), ("192.0.2.9", 2, 2), ("127.0.0.1", -1, 2)]
    {
        site.project.sh(&format!(
            "printf '%s\\n' basicConstraints=critical,CA:TRUE subjectAltName=IP:{address} >extensions
            openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=own -keyout own.key -out own.csr
            openssl x509 -req -in own.csr -key own.key -days {days} -extfile extensions -out own.pem"
        ));
        let _cloud = site.serve_with_tls(&identity);
        site.ask_with_tls(json!({"cacert": "own.pem"}), &[]).exits(status);
        site.ask_with_tls(json!({}), &[]).exits(2);
    }
}

/// An HTTP proxy to loopback. Gives its address, and the head of each request that it passes on.
fn proxy() -> (String, mpsc::Receiver<String>) {
    let (listener, (seen, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    let pass_on = move |mut client: TcpStream| {
        let (mut from_client, mut head) =
            (BufReader::new(client.try_clone().unwrap()), String::new());
        while !head.ends_with("\r\n\r\n") && from_client.read_line(&mut head).unwrap() > 0 {}
        let place = head.split(' ').nth(1).unwrap().trim_start_matches("http://");
        let place = place.split('/').next().unwrap();
        let mut server = TcpStream::connect(place).unwrap();
        match head.starts_with("CONNECT") {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap(),
            false => server
                .write_all(head.replacen(&format!("http://{place}"), "", 1).as_bytes())
                .unwrap(),
        }
        seen.send(head).unwrap();
        let mut from_server = server.try_clone().unwrap();
        thread::spawn(move || io::copy(&mut from_client, &mut server));
        thread::spawn(move || io::copy(&mut from_server, &mut client));
    };
    thread::spawn(move || listener.incoming().flatten().for_each(pass_on));
    (address, heads)
}

#[test]
fn requests_follow_the_proxy_variables() {
    let (site, authority, (address, heads)) = (Site::new(), Authority::create(), proxy());
    let with_password = format!("http://me:hush@{address}");
    site.run(WEB, &[], &[("http_proxy", &with_password)]).exits(0);
    let seen: Vec<_> = heads.try_iter().collect();
    assert_eq!(seen.len(), site.cloud.all("calls").len());
    assert!(seen.iter().all(|head| head.contains("Basic bWU6aHVzaA==")), "{seen:?}");

    site.run(WEB, &[], &[("HTTP_PROXY", &address), ("NO_PROXY", "127.0.0.0/8")]).exits(0);
    site.run(WEB, &[], &[("HTTPS_PROXY", &address)]).exits(0);
    assert_eq!(heads.try_iter().count(), 0);
    site.run(WEB, &[], &[("ALL_PROXY", "ftp://127.0.0.1")])
        .exits(2)
        .says("ALL_PROXY is not the URL");

    let _cloud = site.serve_with_tls(&authority.issue("/CN=cloud", &["127.0.0.1"]));
    let through = [("HTTPS_PROXY", with_password.as_str())];
    site.ask_with_tls(json!({"cacert": authority.identity().cert}), &through).exits(0);
    assert!(heads.try_recv().unwrap().starts_with("CONNECT 127.0.0.1:"));
    let refused = site.ask_with_tls(json!({}), &through).exits(2).says("of HTTPS_PROXY");
    assert!(!refused.output().contains("hush"));
}

#[test]
fn a_create_that_never_arrived_is_asked_for_again() {
    let site = Site::new();
    site.cloud.fault("lose-request", CREATE_SERVER);
    site.apply(WEB).exits(0);
    assert_eq!(site.counts(), [1; 3]);
}
