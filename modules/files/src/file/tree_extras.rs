//! What a state tree's listing leaves out and `file.recurse` may ask for: links and empty folders.

use std::path::{Path, PathBuf};

use saltern_contract::{Args, Context};

/// Paths are relative to the source folder.
#[derive(Default)]
pub struct Extras {
    pub links: Vec<(String, String)>,
    pub folders: Vec<String>,
}

impl Extras {
    /// `names` are the files in `folder`, by which its places on the runner's disk are found.
    pub fn read(folder: &str, names: &[String], args: &Args, context: &Context) -> Self {
        let mut extras = Self::default();
        if !args.flag("keep_symlinks") && !args.flag("include_empty") {
            return extras;
        }
        let place_of = |name: &String| -> Option<PathBuf> {
            let file = context.files.find(&format!("{folder}/{name}")).ok()?.on_disk?;
            let place = file.ancestors().nth(name.split('/').count())?;
            (file.ends_with(name) && place.ends_with(folder)).then(|| place.into())
        };
        let mut places: Vec<_> = names.iter().filter_map(place_of).collect();
        places.sort();
        places.dedup();
        places.iter().for_each(|place| extras.search(place, ""));
        extras.links.retain(|_| args.flag("keep_symlinks"));
        extras.folders.retain(|_| args.flag("include_empty"));
        extras
    }

    fn search(&mut self, place: &Path, prefix: &str) {
        for item in place.read_dir().into_iter().flatten().flatten() {
            let name = format!("{prefix}{}", item.file_name().to_string_lossy());
            if let Ok(target) = item.path().read_link() {
                self.links.push((name, target.to_string_lossy().into()));
            } else if item.path().is_dir() {
                self.search(&item.path(), &format!("{name}/"));
                self.folders.push(name);
            }
        }
        self.links.sort();
    }

    pub fn is_behind_link(&self, name: &str) -> bool {
        self.links.iter().any(|(link, _)| Path::new(name).starts_with(link))
    }
}
