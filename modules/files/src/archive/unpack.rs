//! The unpacking itself: beside what is installed, and into its place only once that has succeeded.

use std::collections::BTreeSet;

use async_trait::async_trait;
use saltern_contract::files::{
    Attributes, Files, REPLACE_HELPERS, Source, Write, join, parent_of, quote_path,
};
use saltern_contract::{Action, Facts, Failure, Observed, Outcome, Writer};
use saltern_transport::{Input, Request, quote};

use super::format::Format;
use super::record::Record;

/// Every path is absolute.
pub struct Unpack {
    pub shown: String,
    pub folder: String,
    pub source: Source,
    pub format: Format,
    /// Whether its top-level paths replace what is there, and are not merged into it.
    pub cleans: bool,
    pub force: bool,
    /// What else goes, once the new stands.
    pub strays: Vec<String>,
    /// Tells a dry run of all that goes.
    pub removal: Box<dyn Action>,
    pub unfinished: String,
    pub owner: Attributes,
    pub owned_paths: Vec<String>,
    pub record: Record,
    pub record_path: Option<String>,
}

impl Unpack {
    fn script(&self) -> String {
        let obtain = match &self.source {
            Source::Copy(path) => format!("archive={}", quote_path(path)),
            Source::Script { script, .. } => format!("true >\"$new\" && (\n{script}\n)"),
            Source::Bytes(_) | Source::Disk { .. } => r#"cat >"$new""#.into(),
        };
        let (folder, unfinished) = (quote_path(&self.folder), quote_path(&self.unfinished));
        let inside = |word| quote_path(&self.unfinished.replace("/.saltern-unfinished-", word));
        let (stage, aside) = (inside("/.saltern-new-"), inside("/.saltern-old-"));
        let mut steps = vec![
            format!(
                "cd {folder} && stage={stage} aside={aside} && new=$stage/archive && archive=$new"
            ),
            r#"trap 'discard "$stage"' EXIT && discard "$stage" && mkdir -m 700 "$stage""#.into(),
            obtain,
        ];
        let command = self.format.extract_command();
        if self.format.looks_at_the_folder() && !self.cleans {
            steps.extend([format!("true >{unfinished}"), command]);
        } else {
            steps.extend([
                format!(r#"mkdir "$stage/tree" && (cd "$stage/tree" && {command})"#),
                r#"{ ! has_old "$stage/tree" || flush_tree "$stage"; }"#.into(),
                format!("true >{unfinished}"),
                format!(
                    r#"{} "$stage/tree" ."#,
                    if self.cleans { "replace_each" } else { "merge" }
                ),
                format!(
                    "{{ [ ! -e /sys/fs/selinux/enforce ] || restorecon -R -- {} || :; }}",
                    self.top_level()
                        .map(|name| quote_path(&format!("./{name}")))
                        .collect::<Vec<_>>()
                        .join(" ")
                ),
            ]);
        }
        steps.extend(self.strays.iter().map(|path| format!("rm -rf -- {}", quote_path(path))));
        let owner = self.owner.chown_word();
        steps.extend(
            self.owned_paths
                .iter()
                .map(|path| format!("chown -hR {owner} -- {}", quote_path(path))),
        );
        steps.extend(self.record_path.iter().map(|path| self.record.save_script(path)));
        steps.push(format!(r#"discard "$aside" && discard "$stage" && rm -f -- {unfinished}"#));
        let flag = |is_set| if is_set { "yes" } else { "" };
        format!(
            "{REPLACE_HELPERS}{}force={} sets_folders={} implied={}\n{}",
            include_str!("unpack.sh"),
            flag(self.force),
            flag(!self.format.is_zip),
            quote(&self.implied_folders()),
            steps.join(" &&\n")
        )
    }

    fn top_level(&self) -> impl Iterator<Item = &str> {
        super::extracted::top_level(&self.record.members).into_iter()
    }

    /// Those that hold members and are none themselves, each between two newlines.
    fn implied_folders(&self) -> String {
        let members: BTreeSet<_> = self.record.members.iter().map(String::as_str).collect();
        let above =
            members.iter().flat_map(|it| it.match_indices('/').filter_map(|(at, _)| it.get(..=at)));
        let implied: BTreeSet<_> = above.filter(|folder| !members.contains(folder)).collect();
        implied.iter().map(|it| format!("\n./{}\n", it.trim_end_matches('/'))).collect()
    }

    /// A member's name is all that is known of it.
    fn simulate_member(&self, files: &mut Files, member: &str) -> Observed<()> {
        let path = join(&self.folder, member);
        if member.ends_with('/') {
            return files.make_folders(&path, self.owner).map(drop);
        }
        files.make_folders(parent_of(&path), self.owner)?;
        let unknown = Source::Script { script: String::new(), sha256: None };
        files.write(&path, Write { follow_link: false, ..Write::new(unknown, self.owner) })
    }
}

#[async_trait]
impl Action for Unpack {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let request = Request::new(self.script()).input(self.source.input().unwrap_or(Input::None));
        writer.must(&format!("extract {}", self.shown), request).await.map(drop)
    }

    fn simulate(&self, facts: &mut Facts) {
        self.removal.simulate(facts);
        let mut files = facts.files();
        // What cannot be simulated is covered by the unknown effect that follows.
        self.record
            .members
            .iter()
            .for_each(|member| drop(self.simulate_member(&mut files, member)));
        drop(files.remove(&self.unfinished));
        let effect = files.into_action();
        effect.simulate(facts);
        facts.mark_unknown_effect();
    }
}
