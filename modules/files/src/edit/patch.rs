//! `file.patch`. The runner applies the patch, so the host needs no `patch` and a dry run is exact.

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use saltern_contract::files::{Edit, Source, decode, join};
use saltern_contract::{
    Args, Context, Decision, Facts, Halt, Kind, Observed, Prepared, Signature, State, StateSpec,
};
use saltern_model::{Diagnostic, clean_path};

use crate::arguments;
use crate::draft::{Draft, Verb};
use crate::source::{Origin, Origins, Rendering};

pub fn spec() -> StateSpec {
    let signature = Signature::new(
        "Applies a unified diff, unless it is already applied. Every hunk must apply, with no fuzz.",
    )
    .optional("name", Kind::Text, "The file, or the folder that the patch's paths start in.")
    .optional("strip", Kind::Int, "For a folder: how many leading components to strip from the patch's paths.")
    .optional("options", Kind::Text, "Only `-pN` is supported, which is the same as `strip`.")
    .unsupported(&["reject_file"]);
    StateSpec::new(Rendering::declare(Origins::declare(signature), false), prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let path = arguments::path(args, "name")?;
    if !args.flag("source") {
        return Err(arguments::missing(args, "source", "there is no patch to apply").into());
    }
    let origins = Rendering::read(args, context)?.source(Origins::read(args, context)?, &path)?;
    if let Some(Origin::Url { download, .. }) = origins.iter().last() {
        let error = args.invalid("source", format!("a patch cannot come from {download}"));
        return Err(error
            .hint("download it with a separate file.managed state, and use that path as the source")
            .into());
    }
    Ok(Box::new(Patched { path, origins, strip: strip(args)? }))
}

fn strip(args: &Args) -> Result<Option<usize>, Diagnostic> {
    let (key, digits) = match (args.int("strip"), args.required_text("options").trim()) {
        (None, "") => return Ok(None),
        (Some(strip), "") => ("strip", strip.to_string()),
        (_, options) => (
            "options",
            options.trim_start_matches("-p").trim_start_matches("--strip=").trim().into(),
        ),
    };
    let unusable = |_| {
        args.invalid(key, format!("this value of `{key}` is not supported"))
            .hint("give only `strip: NUMBER`")
    };
    digits.parse().map(Some).map_err(unusable)
}

struct Patched {
    path: String,
    origins: Origins,
    strip: Option<usize>,
}

/// A file's bytes, with None for no file.
type Bytes = Option<Vec<u8>>;

impl Patched {
    fn text(&self, draft: &Draft) -> Observed<Vec<u8>> {
        let origin = self.origins.choose(&draft.files)?;
        match origin.source(&origin.checksum(draft.facts, &draft.files)?) {
            Source::Bytes(bytes) => Ok(bytes.to_vec()),
            Source::Copy(path) => Ok(draft.files.read(&path)?.unwrap_or_default().to_vec()),
            _ => Err(Halt::refuse(
                "the patch is too large; copy it to the host first with file.managed",
            )),
        }
    }

    /// As with `patch`, only the last part counts unless `strip` is given.
    fn place(&self, written: &[u8]) -> Observed<String> {
        let written = decode(written);
        let parts: Vec<_> = written.split('/').collect();
        let kept =
            parts.get(self.strip.unwrap_or(parts.len().saturating_sub(1))..).unwrap_or_default();
        let inside = clean_path(&kept.join("/")).ok().filter(|it| !it.is_empty());
        let outside = || {
            Halt::refuse(format!("the patch's {written} is not in {}; check `strip`", self.path))
        };
        Ok(join(&self.path, &inside.ok_or_else(outside)?))
    }
}

/// What the patch makes of `old`, if it fits. `sides` says whether the file exists before and after.
fn applied(old: &Bytes, patch: &diffy::Patch<[u8]>, sides: (bool, bool)) -> Option<Bytes> {
    let new = diffy::apply_bytes(old.as_deref().unwrap_or_default(), patch).ok()?;
    (old.is_some() == sides.0 && (sides.1 || new.is_empty())).then(|| sides.1.then_some(new))
}

impl State for Patched {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        let missing = || Halt::refuse(format!("cannot patch {}: it does not exist", self.path));
        let is_folder = draft.files.target(&self.path)?.ok_or_else(missing)?.is_folder();
        let text = self.text(&draft)?;
        let parts =
            PatchSet::parse_bytes(&text, ParseOptions::unidiff()).collect::<Result<Vec<_>, _>>();
        let parts = parts
            .map_err(|error| Halt::refuse(format!("the source is not a unified diff: {error}")))?;
        let beyond =
            ["rename from ", "copy from ", "old mode ", "GIT binary patch", "Binary files "];
        if let Some(line) =
            decode(&text).lines().find(|line| beyond.iter().any(|it| line.starts_with(it)))
        {
            return Err(Halt::refuse(format!(
                "only lines of text can be patched, and the patch has `{line}`"
            )));
        }
        if parts.len() != 1 && !is_folder {
            return Err(Halt::refuse(format!(
                "the patch is for {} files; give their folder as `name`",
                parts.len()
            )));
        }
        for part in &parts {
            let (written, sides) = match part.operation() {
                FileOperation::Create(path) => (path, (false, true)),
                FileOperation::Delete(path) => (path, (true, false)),
                FileOperation::Modify { modified: to, .. }
                | FileOperation::Rename { to, .. }
                | FileOperation::Copy { to, .. } => (to, (true, true)),
            };
            let path = if is_folder { self.place(written)? } else { self.path.clone() };
            let old = draft.files.read(&path)?.map(|it| it.to_vec());
            let unfit = || {
                Halt::refuse(format!(
                    "the patch does not fit {path}, and is not already applied; regenerate the patch"
                ))
            };
            let patch = part.patch().as_text().ok_or_else(unfit)?;
            let undone = applied(&old, &patch.reverse(), (sides.1, sides.0));
            // Where both fit, the longer side of the patch is the better match.
            let size = |bytes: &Bytes| bytes.as_ref().map(Vec::len);
            match (applied(&old, patch, sides), undone) {
                (None, None) => return Err(unfit()),
                (None, Some(_)) => {}
                (Some(new), Some(_)) if size(&new) >= size(&old) => {}
                (Some(None), _) => {
                    draft.files.remove(&path)?;
                    draft.note_among("removed", path);
                }
                (Some(Some(new)), _) => {
                    let diff =
                        Edit { makedirs: true, ..Edit::new(&path) }.draft(&mut draft.files, new)?;
                    let earlier = draft.changes.get("diff").map(ToString::to_string);
                    draft.note("diff", earlier.into_iter().chain(diff).collect::<String>());
                }
            }
        }
        Ok(draft
            .decide(Verb("patch", "patched"), if is_folder { "the folder" } else { "the file" }))
    }
}
