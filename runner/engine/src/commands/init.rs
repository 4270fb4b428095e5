//! `init`: a small project to start from.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use saltern_model::{Code, Diagnostic};

const FILES: [(&str, &str); 6] = [
    ("saltern.yaml", include_str!("../../starter/saltern.yaml")),
    ("roster.example", include_str!("../../starter/roster.example")),
    ("states/top.sls", include_str!("../../starter/states/top.sls")),
    ("states/hello.sls", include_str!("../../starter/states/hello.sls")),
    ("pillar/top.sls", include_str!("../../starter/pillar/top.sls")),
    ("pillar/hello.sls", include_str!("../../starter/pillar/hello.sls")),
];

/// Returns the files that it wrote. It writes none if any of them is there already.
pub fn init(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let paths: Vec<_> = FILES.iter().map(|(name, _)| folder.join(name)).collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::error(
            Code::ProjectExists,
            format!("`{}` exists already", taken.display()),
        )
        .hint("start in a new folder, with `saltern init -C DIR`"));
    }
    for (path, (_, text)) in paths.iter().zip(FILES) {
        create(path, text).map_err(|error| {
            Diagnostic::error(
                Code::UnwritableFile,
                format!("cannot write `{}`: {error}", path.display()),
            )
            .hint("choose a folder that you may write to, with -C DIR")
        })?;
    }
    Ok(paths)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}
