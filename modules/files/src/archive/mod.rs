//! `archive.extracted`

mod extracted;
mod format;
mod listing;
mod record;
mod unpack;

use saltern_contract::{Kind, Module, StateSpec};

use crate::arguments;
use crate::owner::Owner;
use crate::source::Origins;

pub fn module() -> Module {
    let about = "Unpacks a tar or zip archive into a folder, unless all its members are there.";
    let signature = Owner::declare(Origins::declare(arguments::on_path(about)))
        .optional(
            "archive_format",
            Kind::one_of(&["tar", "zip"]),
            "The archive's format. By default, taken from its file extension.",
        )
        .optional(
            "options",
            Kind::Text,
            "Options for tar or unzip, such as `--strip-components=1`.",
        )
        .optional("if_missing", Kind::Text, "Do not unpack if this path exists.")
        .flag("overwrite", false, "Unpack on every run.")
        .flag("source_hash_update", false, "Unpack again when the archive's checksum changes.")
        .flag("skip_files_list_verify", false, "Once unpacked, do not look for its members again.")
        .flag("force", false, "Remove an existing path if the archive has another file type there.")
        .flag(
            "clean",
            false,
            "The archive's top-level paths replace what is there, and are not merged into it.",
        )
        .flag("clean_parent", false, "Like `clean`, and also remove everything else in the folder.")
        .flag("enforce_toplevel", true, "Refuse an archive that has no single top-level folder.")
        .optional("enforce_ownership_on", Kind::Text, "Apply `user` and `group` to this path only.")
        .optional("trim_output", Kind::Any, "How many members to report; 100 by default.")
        .optional("use_cmd_unzip", Kind::Bool, "Has no effect: the host's unzip is always used.")
        .unsupported(&["password", "list_options", "extract_perms"]);
    Module::built_in("archive", "Archives, unpacked by the host's tar or unzip.")
        .state("extracted", StateSpec::new(signature, extracted::prepare))
}
