//! Bringing one file to given contents, mode and owner, for `managed`, `serialize` and `recurse`.

use saltern_contract::files::{
    DIGEST_ONLY, Entry, FileQuery, LARGEST_DIFF, NOT_SHOWN, Source, Write, parent_of, unified_diff,
};
use saltern_contract::{Args, Halt, Kind, Observed, Parameter, Query, Signature};
use saltern_model::Diagnostic;
use saltern_transport::quote;

use crate::arguments::{self, Mode};
use crate::draft::Draft;
use crate::owner::{Owner, folder_mode_for};
use crate::source::{Origin, Origins};

/// On the host. Salt keeps these in the minion's cache.
const BACKUPS: &str = "~/.local/state/saltern/backups";

#[derive(Clone)]
pub struct Placement {
    pub owner: Owner,
    pub mode: Mode,
    pub makedirs: bool,
    pub dir_mode: Option<u32>,
    /// Whether the contents of a file that exists are replaced.
    pub replace: bool,
    pub follow_symlinks: bool,
    /// What sets this run's backups apart, if they are wanted.
    backup_stamp: Option<String>,
    pub show_changes: bool,
    /// Whether even the contents of a new file stay out of the report.
    pub is_private: bool,
    /// Whether the new contents were made from the old ones.
    is_edit: bool,
    check: Option<String>,
}

impl Placement {
    pub fn declare(signature: Signature) -> Signature {
        let show_changes = Parameter {
            default: Some(true.into()),
            ..Parameter::new("show_changes", Kind::Bool, "Show a diff. Turn it off for secrets.")
        };
        let backup = format!("`minion` keeps a dated copy of the old file under {BACKUPS}.");
        arguments::utf8_only(Owner::declare(signature))
            .optional("dir_mode", Kind::Mode, "The mode of folders that are made.")
            .optional("backup", Kind::Any, &backup)
            .with(show_changes.alias("show_diff"))
            .optional(
                "check_cmd",
                Kind::Command,
                "A command that validates the new file, whose path is appended. Unless it exits 0, the old file is kept.",
            )
            .optional("tmp_dir", Kind::Text, "The folder where `check_cmd` finds the new file.")
            .optional("tmp_ext", Kind::Text, "The extension of the temporary file for `check_cmd`, such as `.conf`.")
            .unsupported(&["attrs", "selinux"])
            .unsupported(&arguments::WINDOWS)
    }

    /// `mode_key` names the argument that holds the file's mode.
    pub fn read(args: &Args, mode_key: &str) -> Result<Self, Diagnostic> {
        let unless_off = |key| args.get_if_declared(key).is_none_or(|value| value.is_truthy());
        let stamp = || jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ").to_string();
        Ok(Self {
            owner: Owner::read(args),
            mode: arguments::mode_or_keep(args, mode_key)?,
            makedirs: args.flag("makedirs"),
            dir_mode: args.mode("dir_mode"),
            replace: unless_off("replace"),
            follow_symlinks: unless_off("follow_symlinks"),
            backup_stamp: args.flag("backup").then(stamp),
            show_changes: args.flag("show_changes"),
            is_private: false,
            is_edit: args.flag_if_declared("merge_if_exists"),
            check: args.text("check_cmd").map(|command| check_script(command, args)),
        })
    }

    pub fn needs(&self, path: &str, origins: Option<&Origins>) -> Vec<Query> {
        let own = match origins.filter(|_| self.replace).and_then(|origins| origins.iter().next()) {
            Some(Origin::Tree(file)) if self.show_changes => {
                FileQuery::Compare { path: path.into(), sha256: file.sha256.clone() }
            }
            Some(_) => FileQuery::Digest(path.into()),
            None => FileQuery::Target(path.into()),
        };
        origins.into_iter().flat_map(Origins::needs).chain([own]).map(Query::from).collect()
    }

    /// With no source, a missing file is made empty and any contents will do.
    pub fn draft(&self, draft: &mut Draft, path: &str, origins: Option<&Origins>) -> Observed<()> {
        let files = &draft.files;
        let old = if self.follow_symlinks { files.target(path)? } else { files.entry(path)? };
        let old = old.filter(|old| old.link_target().is_none());
        if let Some(other) = old.as_ref().filter(|old| !old.is_file()) {
            return Err(Halt::refuse(format!(
                "{path} is {}, not a file; remove it first with file.absent",
                other.kind.describe()
            )));
        }
        let is_kept = old.is_some() && !self.replace;
        let origins = origins.filter(|_| !is_kept || self.mode == Mode::OfSource);
        let origin = origins.map(|origins| origins.choose(files)).transpose()?;
        let mode = self.mode_for(draft, origin)?;
        let source = match origin.filter(|_| !is_kept) {
            Some(origin) => {
                let checksum = origin.checksum(draft.facts, files)?;
                let is_same = old.is_some() && checksum.is_of(draft.facts, files, path)?;
                (!is_same).then(|| origin.source(&checksum))
            }
            None => old.is_none().then(|| Vec::new().into()),
        };
        match source {
            Some(source) => self.write(draft, path, source, mode, old.as_ref()),
            None => draft.enforce(&files.resolve(path)?, &self.owner, mode),
        }
    }

    /// As [`Self::draft`], for bytes that the caller has found to be due.
    pub fn draft_anew(
        &self,
        draft: &mut Draft,
        path: &str,
        source: Source,
        mode: Option<u32>,
    ) -> Observed<()> {
        let old = draft.files.target(path)?;
        let was_uncertain = draft.is_uncertain;
        self.write(draft, path, source, self.mode_for(draft, None)?.or(mode), old.as_ref())?;
        draft.changes.shift_remove("diff");
        draft.is_uncertain = was_uncertain || self.check.is_some();
        Ok(())
    }

    fn mode_for(&self, draft: &Draft, origin: Option<&Origin>) -> Observed<Option<u32>> {
        Ok(match (self.mode, origin) {
            (Mode::Given(mode), _) => mode,
            (_, Some(Origin::Tree(file))) => Some(file.mode),
            (_, Some(Origin::Host { path, .. })) => draft.files.target(path)?.map(|it| it.mode),
            _ => None,
        })
    }

    fn write(
        &self,
        draft: &mut Draft,
        path: &str,
        source: Source,
        mode: Option<u32>,
        old: Option<&Entry>,
    ) -> Observed<()> {
        let attributes = self.owner.with_mode(&draft.files, mode)?;
        let is_private = self.is_private || mode.is_some_and(|mode| mode & 0o044 == 0);
        let diff = match self.show_changes && (old.is_some() || !is_private) {
            true => diff(draft, path, old, &source)?,
            false => NOT_SHOWN.into(),
        };
        draft.note("diff", diff);
        draft.note_attributes(&self.owner, attributes, old);
        let real = if self.follow_symlinks { draft.files.resolve(path)? } else { path.into() };
        if self.makedirs {
            let folder_mode = self.dir_mode.or(mode.map(folder_mode_for));
            draft
                .make_folders(parent_of(&real), self.owner.with_mode(&draft.files, folder_mode)?)?;
        }
        if let Some(stamp) = self.backup_stamp.as_ref().filter(|_| old.is_some()) {
            back_up(draft, path, stamp)?;
        }
        draft.is_uncertain |= self.check.is_some() || matches!(source, Source::Script { .. });
        let (follow_link, is_edit, check) =
            (self.follow_symlinks, self.is_edit, self.check.clone());
        draft.files.write(path, Write { source, attributes, is_edit, follow_link, check })
    }
}

fn diff(draft: &Draft, path: &str, old: Option<&Entry>, source: &Source) -> Observed<String> {
    let is_large = |entry: Option<&Entry>| entry.is_some_and(|entry| entry.size > LARGEST_DIFF);
    let new = match source {
        Source::Script { .. } => return Ok("(downloaded, not shown)".into()),
        Source::Bytes(bytes) => Some(bytes.clone()),
        Source::Copy(from) if !is_large(draft.files.target(from)?.as_ref()) => {
            draft.files.read(from)?
        }
        Source::Copy(_) | Source::Disk { .. } => None,
    };
    let Some(new) = new.filter(|_| !is_large(old)) else { return Ok("(too large to show)".into()) };
    if old.is_some() && draft.files.is_digest_only(path)? {
        return Ok(DIGEST_ONLY.into());
    }
    let old = if old.is_some() { draft.files.read(path)? } else { None };
    Ok(unified_diff(path, old.as_deref(), &new))
}

/// The backups' folders are private, since those that guarded the file are not copied with it.
fn back_up(draft: &mut Draft, path: &str, stamp: &str) -> Observed<()> {
    let folder = draft.files.expand_home(BACKUPS)?;
    draft.files.make_folders(&folder, Owner::default().with_mode(&draft.files, Some(0o700))?)?;
    let copy = format!("{folder}{}", draft.files.resolve(path)?);
    draft.note("backup", format!("{copy}_*"));
    draft.files.back_up(path, &format!("{copy}_{stamp}"))
}

/// Approves or refuses the staged file `"$new"`.
fn check_script(command: &str, args: &Args) -> String {
    let (folder, ending) = (args.required_text("tmp_dir"), args.required_text("tmp_ext"));
    let folder = if folder.is_empty() { "\"${TMPDIR:-/tmp}\"".into() } else { quote(folder) };
    format!(
        r#"checked=$new
if [ -n {elsewhere} ]; then
  unique=$(mktemp {folder}/saltern.XXXXXX) || exit 1
  checked=$unique{ending}
  trap 'rm -f -- "$unique" "$checked"' EXIT
  (umask 077; [ "$unique" = "$checked" ] || set -C; cat -- "$new" >"$checked") || exit 1
fi
said=$(eval {command} 2>&1) || {{
  printf 'check_cmd refused the new contents (exit status %s)%s\n' $? "${{said:+: $said}}"
  exit 1
}}"#,
        elsewhere = quote(&format!("{}{ending}", args.required_text("tmp_dir"))),
        ending = quote(ending),
        command = quote(&format!("{} \"$checked\"", command.trim_end())),
    )
}
