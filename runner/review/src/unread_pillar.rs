//! Pillar keys that nothing reads. It goes by the text, so that a branch which no host takes counts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use saltern_engine::{Fleet, Host, Project, own_releases};
use saltern_model::{FileTree, Value, closest};
use serde::Serialize;

/// saltern reads these by itself.
const OWN_KEYS: [&str; 2] = ["mine_functions", "roll"];
/// A template that has one of these may read any key.
const READS_ALL: [&str; 6] =
    ["pillar.items", "pillar.raw", "pillar.keys", "pillar.values", "pillar |", "pillar|"];
const LARGEST_TEXT: u64 = 1 << 20;

#[derive(Serialize)]
pub struct UnreadKey {
    /// With colons, as `pillar.get` takes it.
    pub key: String,
    /// A key like it that a template asks for, and the pillar lacks.
    pub near_miss: Option<String>,
}

#[derive(Default)]
struct Mentions {
    words: HashSet<String>,
    /// By each word of a line that has to do with the pillar, the words that follow it there.
    after: BTreeMap<String, BTreeSet<String>>,
    reads_all: bool,
}

pub(crate) async fn find(fleet: &Arc<Fleet>, hosts: &[Arc<Host>]) -> Vec<UnreadKey> {
    let (mut mentions, mut unread) = (None, BTreeMap::new());
    let pillars =
        fleet.each(hosts.iter().cloned(), |fleet, host| async move { host.pillar(&fleet).await });
    for pillar in pillars.await.into_iter().flatten().filter(|it| it.is_truthy()) {
        mentions.get_or_insert_with(|| Mentions::of(&fleet.project)).look_at(
            &pillar,
            "",
            &mut unread,
        );
    }
    unread
        .into_iter()
        .map(|(key, near_miss)| UnreadKey { key: fleet.mask(&key), near_miss })
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)).filter(|it| !it.is_empty())
}

impl Mentions {
    fn of(project: &Project) -> Self {
        let mut mentions = Self::default();
        let releases = own_releases(&project.settings.folder).into_iter();
        let releases = releases
            .map(|folder| Arc::new(saltern_engine::release_files(&folder)) as Arc<dyn FileTree>);
        for tree in [project.tree.clone()].into_iter().chain(releases) {
            for path in tree.list("") {
                let Some(file) = tree.find(&path).ok().filter(|it| it.size <= LARGEST_TEXT) else {
                    continue;
                };
                let text =
                    String::from_utf8_lossy(&tree.read(&path).unwrap_or_default()).into_owned();
                // The shipped files read the pillar only by name.
                let lines =
                    text.lines().filter(|it| file.on_disk.is_some() || it.contains("pillar"));
                lines.for_each(|line| mentions.add(line));
            }
        }
        let groups = project.settings.nodegroups.to_string();
        mentions.words.extend(words(&groups).chain(OWN_KEYS).map(String::from));
        mentions
    }

    fn add(&mut self, line: &str) {
        self.words.extend(words(line).map(String::from));
        self.reads_all |= READS_ALL.iter().any(|form| line.contains(form))
            || line.contains("for ") && line.contains("in pillar %");
        if line.contains("pillar") {
            let own: Vec<_> = words(line).filter(|word| *word != "get").collect();
            for (word, next) in own.iter().zip(own.iter().skip(1)) {
                self.after.entry(word.to_string()).or_default().insert(next.to_string());
            }
        }
    }

    /// A template may well loop over an inner map, so a key there counts only with a near miss.
    fn look_at(&self, map: &Value, above: &str, unread: &mut BTreeMap<String, Option<String>>) {
        let parent = above.rsplit(':').nth(1).unwrap_or("pillar");
        for (key, value) in map.as_map().into_iter().flatten() {
            let key = key.to_string();
            if words(&key).all(|word| self.words.contains(word)) {
                self.look_at(value, &format!("{above}{key}:"), unread);
                continue;
            }
            let asked =
                self.after.get(parent).into_iter().flatten().filter(|it| map.get(it).is_none());
            let near_miss = closest(&key, asked).map(|it| format!("{above}{it}"));
            if near_miss.is_some() || above.is_empty() && !self.reads_all {
                unread.entry(format!("{above}{key}")).or_insert(near_miss);
            }
        }
    }
}
