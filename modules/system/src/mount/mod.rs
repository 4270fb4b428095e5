//! `mount.*`: file systems, now and at boot.

mod active;
mod fstab;
mod options;
mod states;
mod swap;

use saltern_contract::{Args, FunctionSpec, Kind, Module, Rule, Signature};
use saltern_model::Diagnostic;

use self::active::MountAt;
use crate::common::check_words;

pub fn module() -> Module {
    let rule = |decide| Rule { check, needs: |_| Vec::new(), decide };
    let place = |about| Signature::new(about).required("name", Kind::Path, "The mount point.");
    let mounted = with_fstab(place("Mounts a file system, and lists it in fstab."))
        .required("device", Kind::Text, "What to mount; `UUID=` and `LABEL=` work.")
        .required("fstype", Kind::Text, "Its type.")
        .default("opts", Kind::list_of(Kind::Text), "defaults", "Options. Changing or removing `ro`, `noexec` and similar flags, or `size`, remounts it; other changes take effect at the next mount, with a warning.")
        .default("dump", Kind::Int, 0, "fstab's fifth field.")
        .default("pass_num", Kind::Int, 0, "fstab's sixth field.")
        .flag("mkmnt", false, "Make the mount point.")
        .flag("persist", true, "List it in fstab.")
        .flag("mount", true, "Mount it now.")
        .optional("match_on", Kind::list_of(Kind::one_of(&["auto", "name"])), "Has no effect: an fstab line is always matched by its mount point.")
.unsupported(&["user", "device_name_regex", "hidden_opts", "bind_mount_copy_active_opts"])
        .unsupported(&["extra_mount_invisible_options", "extra_mount_invisible_keys", "extra_mount_ignore_fs_keys", "extra_mount_translate_options"]);
    let unmounted = with_fstab(place("Unmounts a file system."))
        .optional("device", Kind::Text, "Only unmount it if this device is mounted there.")
        .flag("persist", false, "Remove it from fstab too.")
        .unsupported(&["user"]);
    let listed = fstab_line("Lists a file system in fstab, and mounts it.")
        .required("fs_vfstype", Kind::Text, "Its type.")
        .default("fs_mntops", Kind::list_of(Kind::Text), "defaults", "Options.")
        .default("fs_freq", Kind::Int, 0, "fstab's fifth field.")
        .default("fs_passno", Kind::Int, 0, "fstab's sixth field.")
        .flag("mount", true, "Mount it now.")
        .flag("fs_mount", true, "The same as `mount`.")
        .unsupported(&["match_on", "not_change"]);
    swap::declare(Module::built_in("mount", "File systems and swap, now and at boot."))
        .state("mounted", rule(states::mounted).state(mounted))
        .state("unmounted", rule(states::unmounted).state(unmounted))
        .state("fstab_present", rule(states::fstab_present).state(listed))
        .state(
            "fstab_absent",
            rule(states::fstab_absent).state(fstab_line("Removes a line from fstab.")),
        )
        .function(
            "is_mounted",
            FunctionSpec::lookup(place("Whether something is mounted there."), |args, facts| {
                Ok(facts
                    .host(&MountAt { place: args.name().into(), device: String::new() })?
                    .is_some()
                    .into())
            }),
        )
}

fn with_fstab(signature: Signature) -> Signature {
    signature.default("config", Kind::Path, "/etc/fstab", "The fstab file.")
}

fn fstab_line(about: &str) -> Signature {
    with_fstab(Signature::new(about).optional("name", Kind::Text, "The device."))
        .required("fs_file", Kind::Text, "The mount point, or `none` for swap.")
        .unsupported(&["mount_by"])
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    check_words(args, &["fstype", "fs_vfstype"])?;
    match ["device", "name"].into_iter().find(|key| {
        args.text_if_declared(key).is_some_and(|text| text.is_empty() || text.starts_with('-'))
    }) {
        Some(key) => Err(args
            .invalid(key, "this is not a device")
            .hint("give a path, or a name such as `tmpfs`")),
        None => Ok(()),
    }
}
