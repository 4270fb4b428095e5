//! What a Salt tree already says about itself: a `Saltfile`, and a master's or minion's configuration.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use saltern_model::{BASE, Diagnostic, Map, Position, Value};

use super::salt_options::{self, Verdict};
use super::settings::{Roots, Settings};
use super::untrusted::Fence;
use super::{read_data_if_present, read_if_present};

/// Where a configuration is looked for when no `Saltfile` names its folder.
const CONFIG_FOLDERS: [&str; 3] = ["", "etc/salt", "config"];

/// Those that `saltern.yaml` has under the same name.
const SHARED: [&str; 13] = [
    "nodegroups",
    "jinja_env",
    "jinja_sls_env",
    "saltenv",
    "pillarenv",
    "pillarenv_from_saltenv",
    "ext_pillar",
    "ext_pillar_first",
    "pillar_merge_lists",
    "pillar_source_merging_strategy",
    "pillar_includes_override_sls",
    "failhard",
    "roster_defaults",
];

/// The roster keys that salt-ssh has an option `ssh_KEY` for.
const LOGIN: [&str; 11] = [
    "user",
    "port",
    "priv",
    "sudo",
    "sudo_user",
    "passwd",
    "timeout",
    "identities_only",
    "keepalive",
    "keepalive_interval",
    "keepalive_count_max",
];

#[derive(Clone, Debug, Default)]
pub struct SaltConfig {
    /// The options that Salt itself does not know, for templates to read.
    pub(crate) own: Map,
    pub(crate) refusals: Vec<Diagnostic>,
    pub(crate) places: IndexMap<String, Position>,
}

struct Reading<'a> {
    fence: &'a Fence,
    ignored: &'a [String],
    options: Map,
    places: IndexMap<String, Position>,
}

impl Reading<'_> {
    fn add(&mut self, file: &Path, options: &Value) -> Result<(), Diagnostic> {
        let text = read_if_present(file)?.unwrap_or_default();
        for (key, value) in options.as_map().into_iter().flatten() {
            let key = key.to_string();
            if !self.ignored.contains(&key) {
                self.options.entry(key.as_str().into()).or_default().merge(value.clone());
                let place = saltern_modules::line_of_key(&text, &file.to_string_lossy(), &[&key]);
                self.places.insert(key, place);
            }
        }
        Ok(())
    }

    /// `name` is `master` or `minion`.
    fn configuration(&mut self, folder: &Path, name: &str) -> Result<(), Diagnostic> {
        let mut files = vec![folder.join(name)];
        files.extend(expand_last_part(folder.join(format!("{name}.d/*.conf"))));
        let mut next = 0;
        while let Some(file) = files.get(next).cloned() {
            next += 1;
            if !file.is_file() {
                continue;
            }
            let options = read_data_if_present(self.fence.admit(&file)?)?.unwrap_or_default();
            let included = options.get("include").map_or(&[][..], Value::items).iter();
            let included =
                included.flat_map(|path| expand_last_part(folder.join(path.to_string())));
            files.extend(included.filter(|it| !files.contains(it)).collect::<Vec<_>>());
            self.add(&file, &options)?;
        }
        Ok(())
    }

    fn refusal(&self, key: &str, message: String, advice: &str) -> Diagnostic {
        Diagnostic {
            position: self.places.get(key).cloned(),
            ..salt_options::refusal(key, message, advice)
        }
    }

    /// By environment. A minion's are as its host has them, so only those in the project count.
    fn roots(&self, folder: &Path, key: &str) -> IndexMap<String, Vec<PathBuf>> {
        let is_minions = self.places.get(key).is_some_and(|it| {
            Path::new(&*it.file).iter().any(|part| part == "minion" || part == "minion.d")
        });
        let listed = self.options.get(key).and_then(Value::as_map).into_iter().flatten();
        let roots = |paths: &Value| {
            let paths = paths.items().iter().filter_map(Value::as_str);
            let paths = paths.filter(|path| !is_minions || !path.starts_with('/'));
            paths.flat_map(|path| expand_last_part(within(folder, path))).collect()
        };
        listed.map(|(name, paths)| (name.to_string(), roots(paths))).collect()
    }

    fn shared_settings(&self, refusals: &mut Vec<Diagnostic>) -> Settings {
        let read = |options| serde_json::from_value::<Settings>(Value::to_json(&options));
        let mut usable = Map::default();
        for (key, value) in SHARED.iter().filter_map(|key| Some((*key, self.options.get(*key)?))) {
            match read(Value::map([(key, value.clone())])) {
                Ok(_) => drop(usable.insert(key.into(), value.clone())),
                Err(error) => {
                    refusals.push(self.refusal(
                        key,
                        format!("saltern cannot use the value of `{key}`: {error}"),
                        "change it",
                    ));
                }
            }
        }
        read(usable.into()).unwrap_or_default()
    }

    fn roster_defaults(&self) -> Value {
        let given =
            LOGIN.iter().filter_map(|key| Some((*key, self.options.get(&*format!("ssh_{key}"))?)));
        let given = given.chain(self.options.get("ssh_options").map(|it| ("ssh_options", it)));
        let mut defaults =
            Value::map(given.filter(|(_, it)| it.is_truthy()).map(|(key, it)| (key, it.clone())));
        self.options
            .get("roster_defaults")
            .into_iter()
            .filter(|it| it.is_truthy())
            .for_each(|it| defaults.merge(it.clone()));
        defaults
    }
}

fn within(folder: &Path, path: &str) -> PathBuf {
    folder.join(path.trim_start_matches("./"))
}

pub(super) fn read(
    folder: &Path,
    fence: &Fence,
    own: &Settings,
    is_local: bool,
) -> Result<Settings, Diagnostic> {
    let file = folder.join("Saltfile");
    let saltfile = read_data_if_present(fence.admit(&file)?)?.unwrap_or_default();
    let mut flags = Value::Null;
    for tool in ["salt", "salt-call", "salt-ssh"].iter().filter_map(|tool| saltfile.get(tool)) {
        flags.merge(tool.clone());
    }
    let path = |value: &Value| value.as_str().map(|path| within(folder, path));
    let named = flags.get("config_dir").and_then(path).map(|it| vec![it]);
    let (options, places) = Default::default();
    let mut reading = Reading { fence, ignored: &own.ignore_salt_options, options, places };
    let candidates = named.clone().unwrap_or(CONFIG_FOLDERS.map(|name| folder.join(name)).into());
    let having = |name: &str| {
        candidates
            .iter()
            .find(|it| it.join(name).is_file() || it.join(format!("{name}.d")).is_dir())
    };
    let master = having("master");
    // salt-ssh never reads a minion's.
    if let Some(place) = having("minion").filter(|_| is_local || master.is_none()) {
        reading.configuration(place, "minion")?;
    }
    if let Some(place) = master {
        reading.configuration(place, "master")?;
    }
    reading.add(&file, &flags)?;

    let mut config = SaltConfig::default();
    for (key, value) in &reading.options {
        let name = key.to_string();
        match salt_options::judge(&name, value) {
            None => drop(config.own.insert(key.clone(), value.clone())),
            Some((Verdict::Refused, advice)) => {
                let message = format!("saltern does not implement Salt's option `{name}`");
                config.refusals.push(reading.refusal(&name, message, advice));
            }
            Some(_) => {}
        }
    }
    let mut environments = IndexMap::<_, Roots>::new();
    for (name, roots) in reading.roots(folder, "file_roots") {
        environments.entry(name).or_default().states = roots;
    }
    for (name, roots) in reading.roots(folder, "pillar_roots") {
        environments.entry(name).or_default().pillar_root = roots;
    }
    if let Some(wildcard) = environments.shift_remove("__env__") {
        let key = if wildcard.states.is_empty() { "pillar_roots" } else { "file_roots" };
        let message = format!("saltern does not implement `__env__` in `{key}`");
        config.refusals.push(reading.refusal(key, message, "name each environment"));
    }
    let Roots { states, pillar_root } = environments.shift_remove(BASE).unwrap_or_default();
    let usual_roster = master.or(named.iter().flatten().next()).map(|place| place.join("roster"));
    let shared = reading.shared_settings(&mut config.refusals);
    Ok(Settings {
        states,
        pillar_root,
        environments,
        roster: reading
            .options
            .get("roster_file")
            .and_then(path)
            .or(usual_roster.filter(|it| it.is_file())),
        roster_defaults: Some(reading.roster_defaults()),
        salt_config: SaltConfig { places: reading.places, ..config },
        ..shared
    })
}

/// Salt allows a root such as `formulas/*`.
fn expand_last_part(path: PathBuf) -> Vec<PathBuf> {
    let pattern = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(parent) = path.parent().filter(|_| pattern.contains(['*', '?'])) else {
        return vec![path];
    };
    let names = Path::new(".").join(parent).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = names
        .map(|entry| entry.file_name())
        .filter(|name| saltern_model::glob_matches(&pattern, &name.to_string_lossy()))
        .map(|name| parent.join(name))
        .collect();
    found.sort();
    found
}
