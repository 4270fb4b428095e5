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
        .optional("archive_format", Kind::one_of(&["tar", "zip"]), "By default, as its name ends.")
        .optional("options", Kind::Text, "For tar or unzip, such as `--strip-components=1`.")
        .optional("if_missing", Kind::Text, "Do not unpack if this path exists.")
        .flag("overwrite", false, "Unpack on every run.")
        .flag("source_hash_update", false, "Unpack again when the archive's checksum changes.")
        .flag("skip_files_list_verify", false, "Once unpacked, do not look for its members again.")
        .flag("force", false, "Remove what has a member's path and is of another type.")
        .flag(
            "clean",
            false,
            "The archive's top-level paths replace what is there, and are not merged into it.",
        )
        .flag("clean_parent", false, "As `clean`, and all else in the folder is removed.")
        .flag("enforce_toplevel", true, "Refuse an archive that is not one folder.")
        .optional("enforce_ownership_on", Kind::Text, "Give `user` and `group` to this path only.")
        .optional("trim_output", Kind::Any, "How many members to report; 100 by default.")
        .optional("use_cmd_unzip", Kind::Bool, "Either way, the host's unzip is used.")
        .unsupported(&["password", "list_options", "extract_perms"]);
    Module::built_in("archive", "Archives, unpacked by the host's tar or unzip.")
        .state("extracted", StateSpec::new(signature, extracted::prepare))
}
