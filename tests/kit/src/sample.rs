//! What a released binary stored, kept under `tests/frozen/released` and put back in place.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::process::run;
use crate::{ApiServer, Fleet, Project, REPOSITORY};

const RUNNER_FOLDERS: &str = "home/.local/state/saltern/projects";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

/// When each lock was last renewed, once it is restored. Git keeps no times of files.
const LONG_AGO: &str = "2020-01-01T00:00:00.000000Z";

#[derive(Debug)]
pub struct Sample {
    folder: PathBuf,
}

impl Sample {
    /// The sample of that name from each release.
    pub fn each(name: &str) -> Vec<Self> {
        let releases = Path::new(REPOSITORY).join("tests/frozen/released").read_dir().unwrap();
        let folders = releases.map(|release| release.unwrap().path().join(name));
        let all: Vec<_> = folders.filter(|it| it.is_dir()).map(|folder| Self { folder }).collect();
        assert!(!all.is_empty(), "no release has the sample `{name}`");
        all
    }

    pub fn to_record(name: &str) -> Self {
        let folder = env::var_os("SALTERN_SAMPLES").expect("tests/frozen/record runs this test");
        Self { folder: folder.into() }.part(name)
    }

    pub fn part(&self, name: &str) -> Self {
        Self { folder: self.folder.join(name) }
    }

    pub fn save_json(&self, name: &str, value: &Value) {
        fs::create_dir_all(&self.folder).unwrap();
        fs::write(self.folder.join(name), format!("{value:#}\n")).unwrap();
    }

    pub fn list(&self, name: &str) -> Vec<Value> {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// Files and folders of the project, by their paths in it.
    pub fn save_files(&self, project: &Project, paths: &str) {
        let to = self.quoted("files");
        project.sh(&format!("mkdir -p {to} && cp -R --parents {paths} {to}"));
    }

    pub fn restore_files(&self, project: &Project) {
        project.sh(&format!("cp -R {} . && {}", self.quoted("files/."), age_locks(".")));
    }

    pub fn save_runner(&self, project: &Project) {
        let to = self.quoted("runner");
        project.sh(&format!("mkdir -p {to} && cp -R {RUNNER_FOLDERS}/*/. {to}"));
    }

    /// The runner's folder is named after paths that are new in each test, so the rule for that
    /// name is frozen here.
    pub fn restore_runner(&self, project: &Project, roster: Option<&Path>) {
        let real = |path: &Path| path.canonicalize().unwrap().display().to_string();
        let key = format!("{}\0{}\0", real(project.folder()), roster.map(real).unwrap_or_default());
        let name: String = Sha256::digest(key)[..8].iter().map(|it| format!("{it:02x}")).collect();
        let (from, to) = (self.quoted("runner"), format!("{RUNNER_FOLDERS}/{name}"));
        project
            .sh(&format!("mkdir -p {RUNNER_FOLDERS} && cp -R {from} {to} && {}", age_locks(&to)));
    }

    /// Each host's records and these other paths, where it has them.
    pub fn save_hosts(&self, fleet: &Fleet, paths: &str) {
        for host in fleet.hosts() {
            let folder = self.folder.join(&host);
            fs::create_dir_all(&folder).unwrap();
            let pack = format!("tar -c --ignore-failed-read /var/lib/saltern {paths}");
            let pack = fleet.inside(&host, Command::new("sh").args(["-c", &pack]));
            let mut unpack = Command::new("bash");
            unpack.args(["-o", "pipefail", "-c", r#""$@" | tar -x"#, "bash"]).current_dir(folder);
            run(unpack.arg(pack.get_program()).args(pack.get_args())).exits(0);
        }
    }

    pub fn restore_hosts(&self, fleet: &Fleet) {
        for host in fleet.hosts() {
            let packed =
                Command::new("tar").args(["-c", "."]).current_dir(self.folder.join(&host)).output();
            fleet.write(&host, "/tmp/sample.tar", packed.unwrap().stdout);
            let unpack = "tar -xf /tmp/sample.tar -C / --no-same-owner --no-overwrite-dir";
            fleet.sh(&host, &format!("{unpack}; {}", age_locks("/var/lib/saltern")));
        }
    }

    /// The objects of a collection whose names start so, less what the server fills in.
    pub fn save_objects(&self, api: &ApiServer, collection: &str, prefix: &str) {
        let mut items = api.get(collection).ok()["items"].take();
        let objects = items.as_array_mut().unwrap();
        objects.retain(|it| it["metadata"]["name"].as_str().unwrap().starts_with(prefix));
        for object in objects {
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
        }
        self.save_json(&file_of(collection), &items);
    }

    pub fn objects(&self, collection: &str) -> Vec<Value> {
        self.list(&file_of(collection))
    }

    pub fn restore_objects(&self, api: &ApiServer, collection: &str) {
        for mut object in self.objects(collection) {
            if let Some(renewed) = object.pointer_mut("/spec/renewTime") {
                *renewed = json!(LONG_AGO);
            }
            api.request("POST", collection, &object).ok();
        }
    }

    /// The journal's pages, the products' versions and the Lease.
    pub fn save_cluster(&self, api: &ApiServer) {
        for collection in [CONFIG_MAPS, LEASES] {
            self.save_objects(api, collection, "saltern");
        }
    }

    /// In place of what an earlier run left there.
    pub fn restore_cluster(&self, api: &ApiServer) {
        for collection in [CONFIG_MAPS, LEASES] {
            for object in api.get(collection).ok()["items"].as_array().unwrap() {
                let name = object["metadata"]["name"].as_str().unwrap();
                if name.starts_with("saltern") {
                    api.request("DELETE", &format!("{collection}/{name}"), &Value::Null).ok();
                }
            }
            self.restore_objects(api, collection);
        }
    }

    fn quoted(&self, name: &str) -> String {
        shlex::try_quote(self.folder.join(name).to_str().unwrap()).unwrap().into_owned()
    }
}

fn file_of(collection: &str) -> String {
    format!("{}.json", collection.rsplit('/').next().unwrap())
}

fn age_locks(folder: &str) -> String {
    format!("find {folder} -name 'lock.*' -exec touch -d {LONG_AGO} {{}} +")
}
