//! The commands that list and unpack each kind of archive.

use saltern_contract::Args;
use saltern_model::Diagnostic;
use saltern_transport::quote;

/// Endings of a tar archive's name, and the flag that reads it from a pipe.
const COMPRESSIONS: [(&[&str], &str); 5] = [
    (&[".tar"], ""),
    (&[".tar.gz", ".tgz"], "-z"),
    (&[".tar.bz2", ".tbz2", ".tbz"], "-j"),
    (&[".tar.xz", ".txz"], "-J"),
    (&[".tar.zst", ".tzst"], "--zstd"),
];

#[derive(Clone)]
pub struct Format {
    pub is_zip: bool,
    /// Shell words, for listing and unpacking alike.
    options: String,
    /// How many leading folders are taken off each name.
    strip: usize,
}

impl Format {
    /// `source` is the archive's name.
    pub fn read(args: &Args, source: &str) -> Result<Self, Diagnostic> {
        let name = source.to_lowercase();
        let named = |(endings, _): &&(&[&str], _)| endings.iter().any(|end| name.ends_with(end));
        let compression = COMPRESSIONS.iter().find(named).map(|(_, flag)| *flag);
        let is_zip = match args.text("archive_format") {
            Some(format) => format == "zip",
            None if compression.is_some() => false,
            None if name.ends_with(".zip") => true,
            None => {
                let error =
                    args.invalid("source", format!("cannot tell what kind of archive {source} is"));
                return Err(error.hint("add `archive_format: tar` or `archive_format: zip`"));
            }
        };
        let invalid = |why: &str| {
            args.invalid("options", why)
                .hint("write the options as on the command line of tar or unzip")
        };
        let mut words = shlex::split(args.required_text("options"))
            .ok_or_else(|| invalid("a quote is not closed"))?;
        let mut strip = 0;
        if !is_zip {
            strip = take_strip(&mut words)
                .ok_or_else(|| invalid("`--strip-components` needs a number"))?;
            normalize_tar_words(&mut words);
            words.splice(..0, compression.filter(|flag| !flag.is_empty()).map(str::to_owned));
        }
        let options = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        Ok(Self { is_zip, options, strip })
    }

    /// Prints the members of the archive on its standard input.
    pub fn list_command(&self) -> String {
        if self.is_zip {
            // unzip cannot read from a pipe.
            return r#"copy=$(mktemp) || exit 1; trap 'rm -f -- "$copy"' EXIT
cat >"$copy" && LC_ALL=C.UTF-8 unzip -l "$copy""#
                .into();
        }
        format!(
            r#"case $(tar --version 2>&1) in
  *GNU*) set -- --quoting-style=literal --show-transformed-names ;;
  *) set -- ;;
esac
tar -t -f - "$@" {} && cat >/dev/null"#,
            self.options
        )
    }

    /// Whether an option says what becomes of what is there, or where things go. Then only tar or
    /// unzip itself can put the members in place.
    pub fn looks_at_the_folder(&self) -> bool {
        let long =
            ["--keep", "--skip-old", "--no-overwrite", "--directory", "--backup", "--overwrite"];
        let short: &[char] = if self.is_zip { &['n', 'u', 'f', 'd', 'B'] } else { &['k', 'C'] };
        shlex::split(&self.options).unwrap_or_default().iter().any(|word| {
            match word.starts_with("--") {
                true => long.iter().any(|start| word.starts_with(start)),
                false => word.starts_with('-') && word.contains(short),
            }
        })
    }

    /// Unpacks the file `"$archive"` into the current folder.
    pub fn extract_command(&self) -> String {
        let Self { options, strip, .. } = self;
        match (self.is_zip, strip) {
            (true, _) => format!(r#"LC_ALL=C.UTF-8 unzip -o -q {options} "$archive" </dev/null"#),
            (false, 0) => format!(r#"tar -x -f "$archive" {options}"#),
            (false, _) => format!(r#"tar -x -f "$archive" --strip-components={strip} {options}"#),
        }
    }

    /// Where the members will land, relative to the folder. Folders end in `/`.
    pub fn members(&self, listing: &str) -> Result<Vec<String>, String> {
        let names = listing
            .lines()
            .filter_map(|line| if self.is_zip { zip_name(line) } else { Some(line) });
        let mut members = Vec::new();
        for name in names {
            if name.starts_with('/') || name.split('/').any(|part| part == "..") {
                return Err(format!("its member {name} would be extracted outside the folder"));
            }
            let parts = name.split('/').filter(|part| !part.is_empty()).skip(self.strip);
            let path = parts.filter(|part| *part != ".").collect::<Vec<_>>().join("/");
            if !path.is_empty() {
                members.push(path + if name.ends_with('/') { "/" } else { "" });
            }
        }
        if members.is_empty() {
            Err("there is nothing in it to extract".into())
        } else {
            Ok(members)
        }
    }
}

/// Takes `--strip-components` out of the words. `None` if it has no number.
fn take_strip(words: &mut Vec<String>) -> Option<usize> {
    let Some(index) = words.iter().position(|word| word.starts_with("--strip")) else {
        return Some(0);
    };
    match words.remove(index).split_once('=') {
        Some((_, number)) => number.parse().ok(),
        None => (index < words.len()).then(|| words.remove(index))?.parse().ok(),
    }
}

/// Salt's users write `xzvf` or `z`, where the operation and the file are ours to give.
fn normalize_tar_words(words: &mut Vec<String>) {
    if let Some(first) = words.first_mut().filter(|first| !first.starts_with("--")) {
        *first = format!("-{}", first.replace(['-', 'x', 'f', 'v'], ""));
    }
    words.retain(|word| !matches!(word.as_str(), "-" | "v" | "-v" | "--verbose"));
}

/// The name in a line such as `   12  2024-01-31 10:00   bin/start`.
fn zip_name(line: &str) -> Option<&str> {
    let (size, rest) = line.trim_start().split_once(' ')?;
    let (_date, rest) = rest.trim_start().split_once(' ')?;
    let (time, name) = rest.split_once("   ")?;
    (size.parse::<u64>().is_ok() && time.contains(':')).then_some(name)
}
