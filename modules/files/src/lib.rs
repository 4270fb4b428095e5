//! The built-in modules that work on files: `file`, `archive`, `ini`, `host` and `x509`.

mod archive;
mod arguments;
mod claims;
mod draft;
mod edit;
mod file;
mod functions;
mod host;
mod owner;
mod source;
mod x509;

use saltern_contract::Module;

pub use host::HostsFile;
pub use source::{Download, curl_settings};

pub fn modules() -> Vec<Module> {
    [
        functions::add_to(file_module()),
        archive::module(),
        edit::ini::module(),
        functions::hashutil(),
        x509::module(),
    ]
    .into_iter()
    .chain(host::modules())
    .collect()
}

fn file_module() -> Module {
    Module::built_in("file", "Files, folders and links on the host.")
        .state("managed", file::managed::spec())
        .state("directory", file::directory::spec())
        .state("recurse", file::recurse::spec())
        .state("serialize", file::serialize::spec())
        .state("symlink", file::symlink::spec())
        .state("absent", file::presence::absent())
        .state("copy", file::copy::copy())
        .state("rename", file::copy::rename())
        .state("touch", file::touch::spec())
        .state("exists", file::presence::assertion(true))
        .state("missing", file::presence::assertion(false))
        .state("accumulated", file::accumulated::spec())
        .state("append", edit::append::append())
        .state("prepend", edit::append::prepend())
        .state("patch", edit::patch::spec())
        .state("line", edit::line::spec())
        .state("replace", edit::replace::spec())
        .state("blockreplace", edit::block::spec())
        .state("keyvalue", edit::keyvalue::spec())
        .state("comment", edit::comment::comment())
        .state("uncomment", edit::comment::uncomment())
}
