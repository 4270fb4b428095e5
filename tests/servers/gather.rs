//! `release gather`, from a real registry that wants a login and a web server, both on loopback.

use std::net::TcpStream;
use std::process::Command;

use saltern_testkit::{Daemon, Project, Run, free_port, project, tool};
use serde_json::{Value, json};

/// `admin` and `sesame`, for the registry and as `docker login` saves them.
const HTPASSWD: &str = "admin:$2b$04$WRS8UBr797j9NmcEfADW9euD2t9iGUbh/4rn.ig4CB7Xu41Y7po4u\n";
const AUTH: &str = "YWRtaW46c2VzYW1l";

fn serve(project: &Project, command: &mut Command, port: u16) -> Daemon {
    let mut daemon =
        Daemon::start(command.current_dir(project.folder()), project.path(&format!("{port}.log")));
    daemon.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    daemon
}

/// Writes an OCI layout under `image/`, whose tag `both` is for two architectures and `one` for amd64.
fn make_image(project: &Project) {
    let blob = |kind: &str, bytes: &[u8]| {
        let digest =
            project.write("blob", bytes).sh("sha256sum blob | cut -c -64").trim().to_owned();
        project.write(&format!("image/blobs/sha256/{digest}"), bytes);
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{digest}"), "size": bytes.len()})
    };
    let document = |kind: &str, json: Value| blob(kind, json.to_string().as_bytes());
    let manifests = ["amd64", "arm64"].map(|architecture| {
        let layer = blob("layer.v1.tar", project.sh(&format!("touch {architecture} && tar -c {architecture}")).as_bytes());
        let platform = json!({"architecture": architecture, "os": "linux"});
        let mut config = platform.clone();
        config["rootfs"] = json!({"type": "layers", "diff_ids": [layer["digest"]]});
        let mut manifest = document("manifest.v1+json", json!({"schemaVersion": 2, "config": document("config.v1+json", config), "layers": [layer]}));
        manifest["platform"] = platform;
        manifest
    });
    let tagged = [
        ("both", document("index.v1+json", json!({"schemaVersion": 2, "manifests": manifests}))),
        ("one", manifests[0].clone()),
    ];
    let tagged = tagged.map(|(tag, mut entry)| {
        entry["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        entry
    });
    project.write("image/oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#);
    project.write("image/index.json", json!({"schemaVersion": 2, "manifests": tagged}).to_string());
}

#[test]
fn a_version_is_gathered_for_two_architectures_with_a_login_and_held_to_its_checksums() {
    let (project, registry_port, web_port) = (project!(), free_port(), free_port());
    let registry = format!("127.0.0.1:{registry_port}");
    let settings = json!({"version": "0.1", "http": {"addr": registry}, "storage": {"filesystem": {"rootdirectory": project.path("registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": project.path("htpasswd")}}});
    project.write("htpasswd", HTPASSWD).write("registry.yaml", settings.to_string());
    let _registry = serve(
        &project,
        Command::new(tool("registry", "docker-registry")).args(["serve", "registry.yaml"]),
        registry_port,
    );
    make_image(&project);
    let kubeadm = tool("kubernetes-1.34.3", "kubeadm");
    let images = project
        .sh(&format!("{} config images list --kubernetes-version v1.34.3", kubeadm.display()));
    let paths = images
        .lines()
        .map(|it| ("both", it.split_once('/').unwrap().1))
        .chain([("one", "narrow:1")]);
    for (tag, path) in paths {
        project.sh(&format!("skopeo copy -q --all --dest-tls-verify=false --dest-creds admin:sesame oci:image:{tag} docker://{registry}/{path}"));
    }

    // kubeadm is a script that calls the real one, which keeps the bundle small.
    for architecture in ["amd64", "arm64"] {
        for program in ["kubeadm", "kubelet", "kubectl"] {
            let file = format!("web/v1.34.3/bin/linux/{architecture}/{program}");
            project.write(
                &file,
                format!(
                    "#!/bin/sh\n# {program} for {architecture}\nexec {} \"$@\"\n",
                    kubeadm.display()
                ),
            );
            project.sh(&format!("sha256sum <{file} | cut -c -64 >{file}.sha256"));
        }
    }
    let web = format!("127.0.0.1:{web_port}");
    let _web = serve(
        &project,
        Command::new("busybox").args(["httpd", "-f", "-h", "web", "-p", &web]),
        web_port,
    );
    let gather = |version: &str, more: &[&str]| -> Run {
        let (web, registry) = (format!("http://{web}"), format!("http://{registry}"));
        let usual = [
            "release",
            "gather",
            version,
            "--out",
            "k8s.tgz",
            "--arch",
            "amd64,arm64",
            "--download-url",
            &web,
            "--registry-mirror",
            &registry,
        ];
        let mut command = project.command(&[&usual, more].concat());
        command
            .env("XDG_RUNTIME_DIR", project.path("home"))
            .env("NO_PROXY", "127.0.0.1")
            .output()
            .unwrap()
            .into()
    };

    gather("1.34.3", &[]).exits(1).says("skopeo login");
    project.write(
        "home/.docker/config.json",
        json!({"auths": {&registry: {"auth": AUTH}}}).to_string(),
    );
    gather("1.34.2", &[]).exits(1).says("404");
    project.write("list", "registry.k8s.io/narrow:1\r\n");
    gather("1.34.3", &["--image-list", "list"]).exits(1).says("for amd64, and not for arm64");
    assert!(!project.exists("k8s.tgz"));

    gather("1.34.3", &[]).exits(0).says("kubernetes 1.34.3");
    project.sh("mkdir out && tar -xzf k8s.tgz -C out && test -s out/kubernetes-minor.yaml");
    for architecture in ["amd64", "arm64"] {
        let inside =
            |script: &str| project.sh(&format!("cd out/payload/1.34.3/{architecture} && {script}"));
        assert_eq!(inside("sha256sum -c SHA256SUMS").lines().count(), 3 + images.lines().count());
        assert!(inside("cat kubelet").contains(&format!("kubelet for {architecture}")));
        let manifests = inside("for image in images/*; do tar -xOf $image manifest.json; done");
        assert!(images.lines().all(|image| manifests.contains(image)), "{manifests}");
        assert!(
            inside("skopeo inspect docker-archive:$(ls images/*pause*)").contains(architecture)
        );
    }

    project.sh("rm k8s.tgz && echo >>web/v1.34.3/bin/linux/arm64/kubelet");
    gather("1.34.3", &[]).exits(2).says("checksum-differs").says("arm64/kubelet");
    assert!(!project.exists("k8s.tgz"));
}
