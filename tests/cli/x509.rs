//! `x509`, checked with openssl.

use saltern_testkit::{Project, project};

const PKI: &str = "
{% set root = pillar.root %}
ca-key: {x509.private_key_managed: [name: {{ root }}/pki/ca.key, algo: ec, makedirs: true]}
ca:
  x509.certificate_managed:
    - name: {{ root }}/pki/ca.crt
    - signing_private_key: {{ root }}/pki/ca.key
    - CN: the CA
    - basicConstraints: critical CA:true
    - authorityKeyIdentifier: keyid,issuer:always
    - days_valid: 3650
key: {x509.private_key_managed: [name: {{ root }}/pki/web.key, bits: 2048]}
web:
  x509.certificate_managed:
    - name: {{ root }}/pki/web.crt
    - public_key: {{ root }}/pki/web.key
    - signing_policy: server
    - CN: a/b+c é
    - O: [one, two]
    - extendedKeyUsage: codeSigning
    - subjectAltName: DNS:a.test, IP:2001:db8::1
    - days_valid: 100
    - days_remaining: 20
    - mode: '0640'
";

fn site() -> Project {
    let project = project!();
    project.write("pillar/top.sls", "base: {'*': [ca]}").write(
        "pillar/ca.sls",
        "x509_signing_policies:\n  server:\n    - signing_private_key: {{ pillar.root }}/pki/ca.key\n    \
         - signing_cert: {{ pillar.root }}/pki/ca.crt\n    - extendedKeyUsage: serverAuth",
    );
    project
}

/// The dry run writes nothing and is sure of what the apply then does, and a second apply does nothing.
#[track_caller]
fn converges(project: &Project, sls: &str, changed: &[&str]) -> serde_json::Value {
    let sums = || project.sh("find root -type f -exec cksum {} +");
    let (before, dry) = (sums(), project.main(sls).dry_run().exits(0));
    assert_eq!(
        (dry.changed(), sums()),
        (changed.iter().map(ToString::to_string).collect(), before)
    );
    assert!(dry.states().iter().all(|it| it["uncertain"] != true), "{}", dry.stdout);
    assert_eq!(project.apply().exits(0).changed(), changed);
    assert_eq!(project.apply().exits(0).changed(), [""; 0]);
    project.sh("cd root/pki; openssl verify -purpose sslserver -verify_ip 2001:db8::1 -CAfile ca.crt web.crt");
    assert_eq!(
        project.sh("openssl x509 -noout -pubkey <root/pki/web.crt"),
        project.sh("openssl pkey -pubout <root/pki/web.key")
    );
    dry.state("web")["changes"].clone()
}

#[test]
fn a_certificate_follows_its_names_its_key_its_ca_and_its_end() {
    let project = site();
    converges(&project, PKI, &["ca-key", "ca", "key", "web"]);
    assert_eq!(project.sh("cd root/pki; stat -c %a web.key web.crt"), "600\n640\n");
    let subject =
        project.sh("openssl x509 -noout -subject -nameopt sep_comma_plus,utf8 <root/pki/web.crt");
    assert_eq!(subject, "subject=O=one,O=two,CN=a/b+c é\n");
    converges(
        &project,
        &PKI.replace("DNS:a.test, IP:2001:db8::1", "[ip: '2001:0db8:0::1', dns: a.test]"),
        &[],
    );
    let renamed = PKI.replace("a.test", "b.test");
    let changes = converges(&project, &renamed, &["web"]);
    assert!(changes["Subject Alternative Name"]["old"].as_str().unwrap().starts_with("DNS:a.test"));
    let longer =
        renamed.replace("valid: 100", "valid: 200").replace("remaining: 20", "remaining: 101");
    let expiry = &converges(&project, &longer, &["web"])["expiry"];
    // It has all 100 in the second of its signing.
    assert!(expiry == "it has 99 days left" || expiry == "it has 100 days left", "{expiry}");
    assert!(
        converges(&project, &longer.replace("bits: 2048", "algo: ed25519"), &["key", "web"])["key"]
            .is_string()
    );
    project.sh("rm root/pki/ca.key");
    assert!(converges(&project, &longer.replace(", bits: 2048", ""), &["ca-key", "ca", "web"])["issuer"].is_string());

    project.local(&["facts", "save", "facts", "--observe", "main"]).exits(0);
    let secret = project.read("root/pki/web.key");
    assert_eq!(
        project.sh(&format!("grep -rlF '{}' facts || :", secret.lines().nth(1).unwrap())),
        ""
    );
    let entries = project.local(&[
        "exec",
        "x509.get_pem_entries",
        &project.path("root/pki/web.*").to_string_lossy(),
    ]);
    assert!(
        !entries
            .exits(0)
            .says("BEGIN CERTIFICATE")
            .says("stays on its host")
            .stdout
            .contains("PRIVATE")
    );
    let path = project.path("root/pki/web.crt").to_string_lossy().into_owned();
    project.local(&["exec", "x509.will_expire", &path, "201"]).exits(0).says("will_expire: true");
    project.local(&["exec", "x509.will_expire", &path, "198"]).exits(0).says("will_expire: false");
}

#[test]
fn a_mistake_is_found_in_the_dry_run_and_nothing_is_lost() {
    let project = site();
    project.main(PKI).apply().exits(0);
    let files = project.sh("cksum root/pki/*");
    for (old, new, status, message) in [
        ("DNS:a.test", "DSN:a.test", 1, "unsupported option"),
        ("pki/web.crt", "pki/web.key", 1, "holds a private key"),
        ("name: {{ root }}/pki/web.key", "name: {{ root }}/pki/ca.crt", 1, "holds no key"),
        ("policy: server", "policy: client", 1, "has no signing policy `client`"),
        ("remaining: 20", "remaining: 100", 2, "every run would renew it"),
        ("DNS:a.test, IP:2001:db8::1", "\"DNS:a\\nkeyUsage = keyCertSign\"", 2, "line break"),
    ] {
        project.main(&PKI.replace(old, new)).dry_run().exits(status).says(message);
        project.apply().exits(status);
        assert_eq!(project.sh("cksum root/pki/*"), files);
    }
    let joined = project.read("root/pki/ca.crt").replace('\n', "");
    project
        .main(&format!("{{{{ pillar.root }}}}/copy: {{x509.pem_managed: [text: '{joined}']}}"))
        .apply()
        .exits(0);
    assert_eq!(project.read("root/copy"), project.read("root/pki/ca.crt"));
}
