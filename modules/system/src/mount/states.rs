//! Mounting and unmounting, and keeping fstab in step.

use std::path::Path;

use saltern_contract::files::{Attributes, Edit, Files};
use saltern_contract::{Args, Change, Decision, Facts, Halt, Observed, Script};
use saltern_model::Value;
use saltern_transport::quote;

use super::active::{MountAt, Mounted};
use super::fstab::Entry;
use super::options::{self, Difference};
use crate::common::{draft_lines, read_lines};
use crate::script::{action, require_root, words};

/// `keys` name the arguments for the device, the place, the type, the options, dump and pass.
fn entry(args: &Args, keys: [&str; 6]) -> Entry {
    let [device, place, kind, options, dump, pass] = keys;
    let text = |key| args.text_if_declared(key).unwrap_or_default().to_owned();
    let number = |key| args.get_if_declared(key).and_then(Value::as_int).unwrap_or_default();
    Entry {
        device: text(device),
        place: text(place),
        kind: text(kind),
        options: args
            .texts_if_declared(options)
            .join(",")
            .split(',')
            .map(|option| option.trim().into())
            .collect(),
        dump: number(dump),
        pass: number(pass),
    }
}

fn by_place(args: &Args) -> Entry {
    entry(args, ["device", "name", "fstype", "opts", "dump", "pass_num"])
}

fn by_device(args: &Args) -> Entry {
    entry(args, ["name", "fs_file", "fs_vfstype", "fs_mntops", "fs_freq", "fs_passno"])
}

pub fn mounted(args: &Args, facts: &Facts) -> Observed<Decision> {
    let entry = by_place(args);
    let (live, warnings) =
        if args.flag("mount") { mount(args, facts, &entry)? } else { Default::default() };
    Ok(finish(args, facts, live, args.flag("persist").then_some(&|lines| entry.put_in(lines)))?
        .warnings(warnings))
}

pub fn unmounted(args: &Args, facts: &Facts) -> Observed<Decision> {
    let entry = by_place(args);
    let question = MountAt { place: entry.place.clone(), device: entry.device.clone() };
    let is_meant = |now: &Mounted| entry.device.is_empty() || now.is_device;
    let live = Option::as_ref(&*facts.host(&question)?).is_some_and(is_meant).then(|| {
        ("unmount", run("unmount", &entry, &format!("umount {}", quote(&entry.place)), None))
    });
    finish(args, facts, live, args.flag("persist").then_some(&|lines| entry.take_from(lines)))
}

pub fn fstab_present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let entry = by_device(args);
    let wanted = args.flag("mount") && args.flag("fs_mount") && entry.place.starts_with('/');
    let (live, warnings) = if wanted { mount(args, facts, &entry)? } else { Default::default() };
    Ok(finish(args, facts, live, Some(&|lines| entry.put_in(lines)))?.warnings(warnings))
}

pub fn fstab_absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    let entry = by_device(args);
    finish(args, facts, None, Some(&|lines| entry.take_from(lines)))
}

/// What is to be done to the live mount: a verb, and its script.
pub(super) type LiveChange = (&'static str, Script);
pub(super) type Rewrite<'a> = &'a dyn Fn(&[String]) -> Vec<String>;

/// The kernel and systemd mount these with switches of their own.
const KERNEL_PLACES: [&str; 4] = ["/dev", "/proc", "/sys", "/run"];
const READ_ONLY_KINDS: [&str; 5] = ["iso9660", "squashfs", "erofs", "udf", "cramfs"];

/// The script that gives a mount its options, if it lacks any, and warnings. A switch that no run
/// is known to have set stays, since clearing it would open the file system.
fn remount(
    args: &Args,
    facts: &Facts,
    entry: &Entry,
    now: &Mounted,
    is_bind: bool,
) -> Observed<(Option<String>, Vec<String>)> {
    let Entry { place, options: wanted, .. } = entry;
    let listed = entry.options_in(&read_lines(&facts.files(), args.required_text("config"))?);
    let is_unlisted = args.get_if_declared("persist").is_some_and(|it| !it.is_truthy());
    let is_kernels = KERNEL_PLACES.iter().any(|it| Path::new(place).starts_with(it));
    let is_all_ours = is_unlisted && listed.is_none() && !is_bind && !is_kernels;
    let earlier = listed.as_deref().or((!is_all_ours).then_some(&[]));
    let mut live = now.options.clone();
    live.retain(|it| {
        it != "ro" || !READ_ONLY_KINDS.contains(&now.kind.as_str()) || wanted.contains(it)
    });
    let Difference { needs_remount, clearing, foreign } = options::compare(&live, wanted, earlier);
    let mut warnings: Vec<_> = foreign.iter().filter(|_| !is_bind).map(|(set, clear)| {
        format!("{place} is mounted with `{set}`, which is not in the state's options; add it there, or add `{clear}` to turn it off")
    }).collect();
    let waiting =
        listed.as_deref().map(|old| options::left_for_next_mount(old, wanted)).unwrap_or_default();
    if !waiting.is_empty() {
        warnings.push(format!(
            "the change of {} may take effect only when {place} is next mounted",
            waiting.join(", ")
        ));
    }
    let kept = foreign.iter().map(|(set, _)| *set);
    let all = ["remount"]
        .into_iter()
        .chain(clearing)
        .chain(kept)
        .chain(wanted.iter().map(String::as_str));
    let script = format!("mount {}", words(["-o", &all.collect::<Vec<_>>().join(","), place]));
    // A tmpfs of the default size shows none.
    let lacks_size =
        now.kind == "tmpfs" && options::size(&live).is_none() && options::size(wanted).is_some();
    Ok(((needs_remount || lacks_size).then_some(script), warnings))
}

fn mount(args: &Args, facts: &Facts, entry: &Entry) -> Observed<(Option<LiveChange>, Vec<String>)> {
    let Entry { device, place, kind, options, .. } = entry;
    let after = Mounted {
        source: device.clone(),
        kind: kind.clone(),
        is_device: true,
        options: options.clone(),
    };
    let is_bind = options.iter().any(|option| option.ends_with("bind"));
    let (verb, script) = match &*facts
        .host(&MountAt { place: place.clone(), device: device.clone() })?
    {
        // The source of a file system that has no device is only a label.
        Some(now)
            if !now.is_device && (is_bind || now.kind != *kind || device.contains(['/', '='])) =>
        {
            let source = &now.source;
            return Err(Halt::refuse(format!(
                "{source} is mounted at {place}; unmount it first with mount.unmounted"
            )));
        }
        Some(now) => {
            let (script, warnings) = remount(args, facts, entry, now, is_bind)?;
            return Ok((
                script.map(|it| ("remount", run("remount", entry, &it, Some(after)))),
                warnings,
            ));
        }
        None => {
            let mut files = facts.files();
            if !args.flag_if_declared("mkmnt") && files.target(place)?.is_none() {
                return Err(Halt::refuse(format!(
                    "{place} does not exist; make it, or set `mkmnt: true`"
                )));
            }
            files.make_folders(place, Attributes::default())?;
            let make = if files.has_writes() {
                format!("mkdir -p {}\n", quote(place))
            } else {
                String::new()
            };
            (
                "mount",
                format!(
                    "{make}mount {}",
                    words(["-t", kind, "-o", &options.join(","), device, place])
                ),
            )
        }
    };
    Ok((Some((verb, run(verb, entry, &script, Some(after)))), Vec::new()))
}

fn run(verb: &str, entry: &Entry, script: &str, after: Option<Mounted>) -> Script {
    let question = MountAt { place: entry.place.clone(), device: entry.device.clone() };
    action(format!("{verb} {}", entry.place), script).with_effect(move |facts| {
        facts.mark_side_effects();
        facts.simulate_host(&question, after.clone());
    })
}

/// fstab comes last, so that a mount that fails is not tried at boot.
pub(super) fn finish(
    args: &Args,
    facts: &Facts,
    live: Option<LiveChange>,
    rewrite: Option<Rewrite>,
) -> Observed<Decision> {
    let mut files = facts.files();
    let diff = rewrite
        .map(|rewrite| draft(&mut files, args.required_text("config"), rewrite))
        .transpose()?
        .flatten();
    if live.is_none() && args.flag_if_declared("mkmnt") {
        files.make_folders(args.name(), Attributes::default())?;
    }
    let mut change = match live {
        None if !files.has_writes() => return Ok(Decision::done("already in the desired state")),
        None if diff.is_none() => Change::new("would make the mount point", "made the mount point")
            .change("folder", args.name()),
        None => Change::new("would edit fstab", "edited fstab"),
        Some((verb, script)) => {
            require_root(facts, verb)?;
            Change::new(format!("would {verb}"), format!("{}ed", verb.trim_end_matches('e')))
                .change(verb, true)
                .action(script)
        }
    };
    if let Some(diff) = diff {
        change = change.change("diff", diff);
    }
    Ok(files.add_to(change).then_confirm().into())
}

fn draft(files: &mut Files, path: &str, rewrite: Rewrite) -> Observed<Option<String>> {
    let lines = rewrite(&read_lines(files, path)?);
    draft_lines(files, &Edit::new(path), &lines)
}
