//! The unpacking itself.

use async_trait::async_trait;
use saltern_contract::files::{Attributes, Files, Source, Write, join, parent_of, quote_path};
use saltern_contract::{Action, Facts, Failure, Observed, Outcome, Writer};
use saltern_transport::{Input, Request};

use super::record::Record;

/// Every path is absolute.
pub struct Unpack {
    pub shown: String,
    pub folder: String,
    pub source: Source,
    pub command: String,
    pub unfinished: String,
    pub owner: Attributes,
    pub owned_paths: Vec<String>,
    pub record: Record,
    pub record_path: Option<String>,
}

impl Unpack {
    fn script(&self) -> String {
        // The whole archive arrives before anything is unpacked from it.
        let stage = r#"new=$(mktemp "$PWD/.saltern.XXXXXX") && trap 'rm -f -- "$new"' EXIT && archive=$new"#;
        let obtain = match &self.source {
            Source::Copy(path) => format!("archive={}", quote_path(path)),
            Source::Script { script, .. } => format!("{stage} && (\n{script}\n)"),
            Source::Bytes(_) | Source::Disk { .. } => format!(r#"{stage} && cat >"$new""#),
        };
        let (folder, unfinished) = (quote_path(&self.folder), quote_path(&self.unfinished));
        let mut steps = vec![
            format!("cd {folder}"),
            obtain,
            format!("true >{unfinished}"),
            self.command.clone(),
        ];
        let owner = self.owner.chown_word();
        steps.extend(
            self.owned_paths
                .iter()
                .map(|path| format!("chown -hR {owner} -- {}", quote_path(path))),
        );
        steps.extend(self.record_path.iter().map(|path| self.record.save_script(path)));
        steps.push(format!("rm -f -- {unfinished}"));
        steps.join(" &&\n")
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
        let mut files = facts.files();
        // What cannot be simulated is covered by the unknown effect that follows.
        self.record
            .members
            .iter()
            .for_each(|member| drop(self.simulate_member(&mut files, member)));
        let effect = files.into_action();
        effect.simulate(facts);
        facts.mark_unknown_effect();
    }
}
