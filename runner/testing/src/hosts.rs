//! The hosts and the cluster of one test.

use std::sync::Arc;

use indexmap::IndexSet;
use saltern_contract::{Facts, Failure, Given, GivenFile};
use saltern_engine::{
    Environment, Fleet, FleetObservations, Host, Project, RUNNER, SavedFacts, SavedHost,
    SavedObservations, profile, profiles,
};
use saltern_model::{Code, Diagnostic, Position, Value, did_you_mean};
use saltern_transport::Answers;
use saltern_transport::kube::{ClusterOptions, ClusterReader, InventedCluster};
use tokio::sync::Mutex;

use crate::file::Test;
use crate::given::{HostSetting, Setting};

const USUAL_FOLDERS: &str = "/boot /dev /home /mnt /opt /proc /root /run /srv /sys /tmp /var/tmp \
    /bin /sbin /lib /usr/bin /usr/sbin /usr/lib/systemd/system /usr/share /usr/local/bin /usr/local/sbin /usr/local/etc \
    /usr/local/share /var/backups /var/cache /var/lib /var/log /etc/cron.d /etc/default /etc/logrotate.d /etc/modprobe.d \
    /etc/modules-load.d /etc/profile.d /etc/ssh /etc/sudoers.d /etc/sysctl.d /etc/systemd/system";
const OF_DEBIAN: &str =
    "/etc/apt/sources.list.d /etc/apt/preferences.d /etc/apt/keyrings /usr/share/keyrings";
const OF_RED_HAT: &str = "/etc/yum.repos.d /etc/sysconfig";
const USUAL_FILES: [(&str, &str); 2] =
    [("/etc/hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost\n"), ("/etc/fstab", "")];

/// That of the kinds which an invented cluster serves.
const KUBERNETES: &str = "1.34.0";

/// What `--facts` has.
pub(crate) struct Saved {
    pub(crate) facts: SavedFacts,
    pub(crate) observations: SavedObservations,
}

pub(crate) async fn set_up(
    project: &Arc<Project>,
    environment: &Environment,
    saved: Option<&Saved>,
    test: &Test,
) -> Result<Arc<Fleet>, Diagnostic> {
    let mut ids: IndexSet<_> =
        test.settings.iter().flat_map(|it| it.hosts.keys().cloned().map(Some)).collect();
    ids.extend(ids.is_empty().then_some(None));
    let mut observations = SavedObservations::default();
    let (mut hosts, mut bases) = (Vec::new(), Vec::new());
    for (index, id) in ids.iter().enumerate() {
        let settings: Vec<_> =
            test.settings.iter().flat_map(|it| it.of(id.as_deref().unwrap_or_default())).collect();
        let (host, answers) = one_host(id.as_deref(), index, &settings, saved)?;
        let family = host.grains.get("os_family").map(Value::to_string).unwrap_or_default();
        bases.push(if answers.is_some() { Given::default() } else { new_host(family) });
        observations.hosts.insert(host.id().into(), answers.unwrap_or_else(no_journals));
        hosts.push(Arc::new(host));
    }
    observations.hosts.insert(RUNNER.into(), no_journals());
    let has_saved_host = bases.iter().any(|base| !base.is_whole());
    let says_cluster =
        test.settings.iter().any(|it| it.kubernetes.is_some() || !it.objects.is_empty());
    let saved_cluster = saved.filter(|_| has_saved_host && !says_cluster);
    observations.cluster =
        saved_cluster.map(|it| it.observations.cluster.clone()).unwrap_or_default();
    let observations = FleetObservations::offline(observations);
    let (cluster, of_cluster) = match saved_cluster {
        Some(_) => (
            ClusterReader::new(ClusterOptions::default()).observing(observations.cluster.clone()),
            Given::default(),
        ),
        None => (
            ClusterReader::invented(invented_cluster(test)?),
            Given { os_family: Some(String::new()), ..Given::default() },
        ),
    };
    let environment = Environment {
        dry_run: true,
        is_test: true,
        observations: Some(Arc::new(observations)),
        ..environment.clone()
    };
    let fleet = Fleet::offline_with(project.clone(), environment, hosts, cluster);
    let laying = async {
        for (host, base) in fleet.hosts.values().zip(bases) {
            lay(&fleet, host, Arc::new(base)).await?;
        }
        lay(
            &fleet,
            &fleet.runner,
            Arc::new(Given { files: Default::default(), ..new_host("Debian".into()) }),
        )
        .await?;
        let reader = fleet.runner.reader(&fleet).await?;
        fleet.cluster_facts.lock().await.lay(&reader, Arc::new(of_cluster)).await
    };
    laying.await.map_err(|failure| invalid(&test.position, failure.message))?;
    let mut fleet = fleet;
    for setting in &test.settings {
        fleet = apply(&fleet, setting).await?;
    }
    Ok(fleet)
}

/// The fleet with `setting` merged over its hosts and pillar.
pub(crate) async fn apply(fleet: &Arc<Fleet>, setting: &Setting) -> Result<Arc<Fleet>, Diagnostic> {
    let error = |own: &HostSetting, message| Diagnostic {
        position: own.position.clone(),
        ..Diagnostic::error(Code::InvalidFile, message)
    };
    if let Some((id, own)) = setting.hosts.iter().find(|(id, _)| !fleet.hosts.contains_key(*id)) {
        return Err(error(own, format!("the test has no host `{id}`"))
            .hint("name it under `hosts` in the test's `given`"));
    }
    for host in fleet.hosts.values() {
        for own in setting.of(&host.id) {
            lay(fleet, host, own.given.clone()).await.map_err(|it| {
                error(own, format!("cannot set up the host as `given` describes it: {it}"))
                    .hint("add what is missing to `given`")
            })?;
        }
    }
    // An orchestration's own states run on the runner, and lookups of the cluster are made there.
    let Given { commands, lookups, effects, .. } = Given::clone(&setting.common.given);
    let shared = Arc::new(Given { commands, lookups, effects, ..Given::default() });
    let laying = async {
        lay(fleet, &fleet.runner, shared.clone()).await?;
        fleet.cluster_facts.lock().await.lay(&fleet.runner.reader(fleet).await?, shared).await
    };
    laying.await.map_err(|failure: Failure| error(&setting.common, failure.message))?;
    commit(fleet).await;
    Ok(fleet.with_pillar(&setting.pillar))
}

/// What was simulated so far has happened.
pub(crate) async fn commit(fleet: &Fleet) {
    for facts in all_facts(fleet) {
        let mut facts = facts.lock().await;
        facts.note_author(None);
        facts.commit();
    }
}

/// What was simulated since then has not.
pub(crate) async fn start_over(fleet: &Fleet) {
    for facts in all_facts(fleet) {
        facts.lock().await.start_over();
    }
}

pub(crate) fn all_facts(fleet: &Fleet) -> Vec<&Mutex<Facts>> {
    let hosts = fleet.hosts.values().chain([&fleet.runner]);
    hosts.map(|host| &*host.facts).chain([&*fleet.cluster_facts]).collect()
}

pub(crate) async fn lay(fleet: &Fleet, host: &Host, given: Arc<Given>) -> Result<(), Failure> {
    let reader = host.reader(fleet).await?;
    host.facts.lock().await.lay(&reader, given).await
}

fn invalid(position: &Position, message: String) -> Diagnostic {
    Diagnostic::error(Code::InvalidFile, message).at(position)
}

fn no_journals() -> Answers {
    [("journals".into(), "".into())].into()
}

/// With its observations, if it is a saved one.
fn one_host(
    id: Option<&str>,
    index: usize,
    settings: &[&HostSetting],
    saved: Option<&Saved>,
) -> Result<(SavedHost, Option<Answers>), Diagnostic> {
    let mut grains = Value::map::<&str, &str>([]);
    settings
        .iter()
        .filter(|it| !it.grains.is_null())
        .for_each(|it| grains.merge(it.grains.clone()));
    let id = id.map(String::from).or_else(|| grains.get("id").map(Value::to_string));
    let (mut host, answers) =
        match settings.iter().rev().find(|it| it.saved.is_some() || it.profile.is_some()) {
            Some(HostSetting { saved: Some((name, position)), .. }) => {
                let Saved { facts, observations } = saved.ok_or_else(|| {
                    invalid(position, format!("there are no saved facts to take {name} from")).hint(
                        "record them with `saltern facts save DIR --observe`, and give --facts DIR",
                    )
                })?;
                let host = facts.host(name).ok_or_else(|| {
                    let near = did_you_mean(name, facts.hosts.iter().map(|it| it.id()));
                    invalid(position, format!("the saved facts have no host {name}"))
                        .hint(near.unwrap_or("save the facts again".into()))
                })?;
                let answers = observations.hosts.get(name).cloned().unwrap_or_default();
                (SavedHost::clone(host).called(id.as_deref().unwrap_or(name)), Some(answers))
            }
            Some(HostSetting { profile: Some((name, position)), .. }) => {
                let host = profile(&name.to_lowercase(), id.as_deref().unwrap_or(name), index)
                    .ok_or_else(|| {
                        let names: Vec<_> =
                            profiles().iter().map(|it| it.id().to_owned()).collect();
                        invalid(position, format!("there is no profile `{name}`"))
                            .hint(format!("there are {}", names.join(", ")))
                    })?;
                (host, None)
            }
            _ => {
                let says =
                    |key, value: &str| grains.get(key).is_some_and(|it| it.to_string() == value);
                let name = if says("os_family", "RedHat") || says("os", "Rocky") {
                    "rocky"
                } else if says("os", "Ubuntu") {
                    "ubuntu"
                } else {
                    "debian"
                };
                (profile(name, id.as_deref().unwrap_or(name), index).unwrap_or_default(), None)
            }
        };
    host.grains.merge(grains);
    Ok((host, answers))
}

fn new_host(family: String) -> Given {
    let own = match family.as_str() {
        "Debian" => OF_DEBIAN,
        "RedHat" => OF_RED_HAT,
        _ => "",
    };
    let folders =
        USUAL_FOLDERS.split_whitespace().chain(own.split_whitespace()).map(|path| (path, None));
    let all = folders.chain(USUAL_FILES.map(|(path, text)| (path, Some(text.into()))));
    let files = all.map(|(path, contents)| {
        (path.into(), Some(GivenFile { contents, ..GivenFile::default() }))
    });
    let users = vec!["root".into()];
    Given { os_family: Some(family), users, files: files.collect(), ..Given::default() }
}

fn invented_cluster(test: &Test) -> Result<InventedCluster, Diagnostic> {
    let version =
        test.settings.iter().rev().find_map(|it| it.kubernetes.as_deref()).unwrap_or(KUBERNETES);
    let patch = if version.matches('.').count() == 1 { ".0" } else { "" };
    // The later of two with one name is found first.
    let objects = || test.settings.iter().rev().flat_map(|it| &it.objects);
    let manifests = objects().map(|(object, _)| object.to_json()).collect();
    InventedCluster::new(format!("v{}{patch}", version.trim_start_matches('v')), manifests).map_err(
        |kind| {
            let place =
                objects().find(|(it, _)| it.get("kind").is_some_and(|it| it.to_string() == kind));
            invalid(
                place.map_or(&test.position, |(_, position)| position),
                format!("Kubernetes has no kind `{kind}`"),
            )
            .hint("give its CustomResourceDefinition under `objects` too")
        },
    )
}
